"""Files in MM-OR's layout, of a saw that slides over a table below the cameras."""

import json

import cv2
import numpy as np

SAW, TABLE, SLIP = 16, 3, 19
HEIGHTS = {"camera": 2.3, "saw": 1.2, "table": 0.8}  # metres
SAW_SIDE, STEP = 0.4, 0.03  # metres; it moves by STEP along x from one image id to the next
TILT, OFFSET = np.radians(6), 0.032  # from the depth camera to the colour camera
_TEXTURE = cv2.resize(np.random.default_rng(0).integers(20, 236, (64, 64, 3), np.uint8), (512, 512))


def camera_x(number):
    return 0.3 * (number - 2)


def camera_file(number, width):
    """Its colour camera is at (camera_x, 0, 2.3) of the z-up room and looks straight down, with +x to the right."""

    def transform(position, about_x):
        rotation = {"x": np.sin(about_x / 2), "y": 0, "z": 0, "w": np.cos(about_x / 2)}
        return {"translation": dict(zip(("m00", "m10", "m20"), position, strict=True)), "rotation": rotation}

    def lens(width, height, focal):
        cx, cy = (width - 1) / 2, (height - 1) / 2
        broken = [[focal, 0, cx], [0, focal, cy], [0, focal, cy]]
        return {
            **{"fov_x": focal, "fov_y": focal, "c_x": cx, "c_y": cy, "width": width, "height": height},
            "intrinsics_matrix": {f"m{column}{row}": broken[row][column] for row in range(3) for column in range(3)},
            "radial_distortion": {f"m{row}0": 0.01 * (row + 1) for row in range(6)},
            "tangential_distortion": {"m00": 0.001, "m10": 0.002},
        }

    entry = {
        "color_parameters": lens(width, width * 3 // 4, 0.8 * width),
        "depth_parameters": lens(640, 576, 504),
        "camera_pose": transform([camera_x(number) - OFFSET, HEIGHTS["camera"], 0], -np.pi / 2 - TILT),
        "color2depth_transform": transform([OFFSET, 0, 0], TILT),
        "depth2acc_transform": transform([8.5e36, 0, 0], 0),
    }
    return {"value0": entry}


def render(number, id_, width):
    """BGR, millimetres and classes."""
    v, u = np.mgrid[: width * 3 // 4, :width].astype(np.float32)
    right, down = (u - u.mean()) / (0.8 * width), (v - v.mean()) / (0.8 * width)
    near, far = HEIGHTS["camera"] - HEIGHTS["saw"], HEIGHTS["camera"] - HEIGHTS["table"]
    x, y = camera_x(number) + right * near - STEP * id_ + 0.2, down * near
    saw = np.maximum(abs(x), abs(y)) < SAW_SIDE / 2
    x, y = np.where(saw, x, camera_x(number) + right * far), np.where(saw, y + 0.9, down * far)
    color = cv2.remap(_TEXTURE, np.float32(150 * x + 256), np.float32(150 * y + 256), cv2.INTER_LINEAR)
    classes = np.where(saw, SAW, np.where(y > 0.3, TABLE, np.where(y < -0.5, SLIP, 0)))
    return color, np.rint(np.where(saw, near, far) * 1000).astype(np.uint16), classes.astype(np.uint8)


def write_folder(folder, ids, width=64, cameras=(1, 2), masked=()):
    """Camera 1 has masks for the ids in `masked`."""
    for name in ("colorimage", "depthimage", "segmentation_export_1"):
        (folder / name).mkdir(parents=True)
    for number in cameras:
        (folder / f"camera0{number}.json").write_text(json.dumps(camera_file(number, width)))
        for id_ in ids:
            (color, _, mask), stem = render(number, id_, width), f"camera0{number}_colorimage-{id_:06d}"
            cv2.imwrite(str(folder / f"colorimage/{stem}.jpg"), color)
            depth = render(number, id_, width // 2)[1]
            cv2.imwrite(str(folder / f"depthimage/camera0{number}_depthimage-{id_:06d}.tiff"), depth)
            if number == 1:
                ending = "" if id_ in masked else "_interpolated"
                cv2.imwrite(str(folder / f"segmentation_export_1/{stem}{ending}.png"), mask)
    return folder


def write_index(root, take, ids):
    """`ids` by timepoint."""
    path = root / "take_jsons" / f"{take}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = {str(point): {"azure": id_, "simstation": "000007"} for point, id_ in ids.items()}
    path.write_text(json.dumps({"timestamps": rows}, sort_keys=True))
    return path


def write_take(root, frames, **options):
    """001_PKA, whose image ids are its timepoints."""
    write_folder(root / "001_PKA", range(frames), **options)
    return write_index(root, "001_PKA", {id_: f"{id_:06d}" for id_ in range(frames)})
