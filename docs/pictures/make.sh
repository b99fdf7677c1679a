#!/bin/sh
# Run the walkthrough in a real window and leave its screenshots in FOLDER. Needs Xvfb and ImageMagick.
# Usage, from the repository's root after `make zip`: docs/pictures/make.sh BLENDER TAKE.bvh FOLDER
# With examples/walk.bvh as the take, it also remakes the manual's pictures.
set -eu
mkdir -p "$3/profile"
status=0
BLENDER_USER_RESOURCES="$3/profile" xvfb-run -a -s "-screen 0 1600x1000x24 -fbdir $3" \
    "$1" --enable-event-simulate -p 0 0 1600 1000 --python docs/pictures/walkthrough.py -- dist/*.zip "$2" "$3" || status=$?
mogrify -format png "$3"/*.xwd
rm "$3"/*.xwd
if [ $status = 0 ] && [ "$2" -ef examples/walk.bvh ]; then
    convert "$3/before.png" "$3/after.png" -crop 900x780+425+60 +repage +append -resize 1400x -colors 128 \
        -strip PNG8:docs/pictures/before-after.png
    convert "$3/rough.png" "$3/steady.png" -crop 900x780+425+60 +repage +append -resize 1400x -colors 128 \
        -strip PNG8:docs/pictures/stabilize.png
fi
exit $status
