paths:
  .github/workflows/*.yml:
    ignore:
      # GitHub documents both in the job context, and actionlint 1.7 does not know them yet.
      - 'property "workflow_(repository|sha)" is not defined in object type \{check_run_id'
