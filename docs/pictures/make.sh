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
[ $status = 0 ] && [ "$2" -ef examples/walk.bvh ] || exit $status

shots=$3
side_by_side() {
    [ -e "$shots/$3.png" ] || return 0
    convert "$shots/$2.png" "$shots/$3.png" -crop 900x780+425+60 +repage +append -resize 1400x -colors 128 \
        -strip "PNG8:docs/pictures/$1.png"
}
side_by_side job-clean job_rough job_clean
side_by_side job-loop job_retargeted job_loops
side_by_side job-export job_root job_reduced
side_by_side before-after before after
side_by_side stabilize rough steady
