#!/usr/bin/env bash
# Usage: publish.sh WHEEL_DIR
# Attaches the wheels to the release of $TAG, and adds them to the index on the branch $INDEX_BRANCH of `origin`.
# It can be run again after a failure. Nothing that is published is ever replaced.
set -euo pipefail
shopt -s nullglob
wheels=$1
files=("$wheels"/*.whl)
if [[ -d $wheels && ${#files[@]} == 0 ]]; then # the release gate allows that only if the index has them all
  echo "There is no new wheel to publish."
  exit
fi
origin=$(git remote get-url origin)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

site() { git -C "$work/site" -c credential.helper= -c credential.helper='!gh auth git-credential' "$@"; }

git init --quiet "$work/site"
# If the remote cannot be asked, the script ends here: only a branch that does not exist starts an empty index.
published=$(site ls-remote "$origin" "refs/heads/$INDEX_BRANCH")
if [[ -n $published ]]; then
  site fetch --quiet --depth=1 "$origin" "refs/heads/$INDEX_BRANCH"
  site checkout --quiet FETCH_HEAD
fi

# First, since it refuses a wheel that is already listed with other bytes.
assets="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$(jq --raw-output --null-input 'env.TAG | @uri')/"
wheelkiln index "$wheels" --out "$work/site" --asset-url "$assets" --asset-metadata "$work/metadata" \
  ${INDEX_URL:+--index-url "$INDEX_URL"}
touch "$work/site/.nojekyll"
rm -f "$work/site/.wheelkiln.lock"

gh release view -- "$TAG" > /dev/null 2>&1 || gh release create --draft --verify-tag --generate-notes -- "$TAG"
for file in "${files[@]}" "$work"/metadata/*; do
  if ! gh release download --pattern "${file##*/}" --output - -- "$TAG" 2> /dev/null | cmp --silent - "$file"; then
    gh release upload -- "$TAG" "$file" # fails if the name is taken
  fi
done
gh release edit --draft=false -- "$TAG"

# Last, so that the index never links to a file that is not there.
site add --all --force
if ! site diff --cached --quiet; then
  site -c user.name=wheelkiln -c user.email=wheelkiln@example.invalid commit --quiet --message "Publish $TAG"
  site push --quiet "$origin" "HEAD:refs/heads/$INDEX_BRANCH"
fi
