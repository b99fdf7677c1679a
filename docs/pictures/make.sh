#!/bin/sh
# Run the walkthrough in a real window and leave its screenshots in FOLDER. Needs Xvfb and ImageMagick.
# Usage, from the repository's root after `make zip`: docs/pictures/make.sh BLENDER TAKE.bvh FOLDER
set -eu
mkdir -p "$3/profile"
status=0
BLENDER_USER_RESOURCES="$3/profile" xvfb-run -a -s "-screen 0 1600x1000x24 -fbdir $3" \
    "$1" --enable-event-simulate -p 0 0 1600 1000 --python docs/pictures/walkthrough.py -- dist/*.zip "$2" "$3" || status=$?
mogrify -format png "$3"/*.xwd
rm "$3"/*.xwd
exit $status
