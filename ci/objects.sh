#!/usr/bin/env bash
# Carries a build job's compiled objects in the archives of FOLDER. Tar keeps the times that show which were used.
#
#   objects.sh FOLDER unpack             before the build: adds cache.tar and each attempt-N.tar, if there are any
#   objects.sh FOLDER for-cache OUTCOME  writes cache.tar, with what the build used or made
#   objects.sh FOLDER for-attempt N      writes attempt-N.tar, with what the earlier attempts' archives lack
set -euo pipefail
shopt -s nullglob
export LC_ALL=C
objects=${WHEELKILN_OBJECTS:-$WHEELKILN_CACHE}
mkdir -p "$1" "$objects/ccache" "$objects/stages"
folder=$(realpath "$1")
cd "$objects"

unpack() {
  for archive in "$folder"/cache.tar "$folder"/attempt-{?,??}.tar; do # the oldest first
    [ -f "$archive" ] || continue
    # Linked into place, so that neither a short archive nor a job beside this one leaves half a file.
    staging=$(mktemp --directory --tmpdir=.)
    if tar --extract --no-same-owner --file "$archive" --directory "$staging"; then
      find "$staging" -type f -printf '%P\n' | sort > "${archive%.tar}.list"
      cp --recursive --link --force "$staging"/. .
    else
      echo "::warning::${archive##*/} is damaged, so its objects are compiled again."
    fi
    rm -r "$staging" "$archive"
  done
  touch "$folder/cache.list" "$folder/start"
}

# A hit touches its file. Counters, locks and unfinished files stay behind.
used() {
  find ccache stages -type f -newer "$folder/start" | sed -E '\:/(stats$|CACHEDIR|\.)|\.(lock|tmp):d' | sort
}

pack() { tar --create --ignore-failed-read --file "$folder/$1" --verbatim-files-from --files-from -; }

case $2 in
  unpack) unpack ;;
  for-cache)
    # A build that failed may not have come to the rest.
    { used && if [ "$3" != success ]; then cat "$folder/cache.list"; fi; } | sort --unique | pack cache.tar
    ;;
  for-attempt)
    # Notes go again, since they change under the same name.
    used | comm -23 - <(sort /dev/null "$folder"/attempt-*.list | sed '\:^stages/notes/:d') | pack "attempt-$3.tar"
    ;;
  *) exit 2 ;;
esac
