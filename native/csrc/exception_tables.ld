/* GNU ld relocates a function's pointer to its exception table before it compacts .eh_frame, and takes a distance of
   zero for "no table". With the tables just after .eh_frame, their default place, that can happen by chance, and the
   function then runs no destructors and catches nothing. A distance backwards is never zero. */
SECTIONS {
  .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) }
} INSERT BEFORE .eh_frame_hdr;
