"""Print what ufbx sees in a file, as JSON. Usage: read_with_ufbx.py FILE TAKE [--world] [SECONDS ...]

It has a process of its own, since the binding crashes when Python frees its objects.
"""

import gc
import json
import os
import sys

import ufbx

gc.disable()
scene = ufbx.load_file(sys.argv[1])
stacks, nodes = list(scene.anim_stacks), list(scene.nodes)
animation, parents, properties = stacks[int(sys.argv[2])].anim, [n.parent for n in nodes], [n.props for n in nodes]
if "--world" in sys.argv:  # each node's matrix, by columns, at each time
    scenes = [ufbx.evaluate_scene(scene, animation, float(time)) for time in sys.argv[4:]]
    posed = [list(each.nodes) for each in scenes]
    print(json.dumps([{node.name: list(map(list, node.node_to_world)) for node in each} for each in posed]), flush=True)
    os._exit(0)
seen = {"takes": [stack.name for stack in stacks], "curves": len(scene.anim_curves), "nodes": {}}
for node, parent, own in zip(nodes, parents, properties):
    poses = [node.local_transform] + [ufbx.evaluate_transform(animation, node, float(time)) for time in sys.argv[3:]]
    seen["nodes"][node.name] = {
        "parent": parent and parent.name,
        "pivot": list(pivot.value_vec4)[:3] if (pivot := own.find_prop("RotationPivot")) else [0, 0, 0],
        "poses": [[*pose.translation, *pose.rotation, *pose.scale] for pose in poses],
    }
print(json.dumps(seen), flush=True)
os._exit(0)
