"""What is made of a general-purpose model's boxes. These tests need no model."""

import numpy as np
import pytest
import supervision as sv

from gprf import InputError
from gprf.video.road_users import chosen_classes, one_box_each

GENERAL = dict(enumerate(["person", "car", "motorbike", "traffic light", *(f"thing {n}" for n in range(30))]))


def boxes_kept(*found):
    names, scores, boxes = zip(*found, strict=True)
    given = sv.Detections(
        np.array(boxes, float),
        None,
        np.array(scores),
        np.arange(len(found)),
        data={"class_name": np.array(names)},
    )
    kept = one_box_each(given)
    return sorted(zip(kept.data["class_name"].tolist(), kept.xyxy.tolist(), strict=True))


def test_a_general_model_keeps_its_road_users_and_a_traffic_model_everything():
    assert chosen_classes(GENERAL, None) == {0: "pedestrian", 1: "car", 2: "motorcycle"}
    assert chosen_classes({0: "Car", 1: "rickshaw"}, None) == {0: "car", 1: "rickshaw"}


def test_classes_can_be_chosen():
    assert chosen_classes(GENERAL, "Person, traffic light") == {0: "pedestrian", 3: "traffic light"}
    assert len(chosen_classes(GENERAL, "all")) == len(GENERAL)
    with pytest.raises(InputError, match='no class "lorry"; it has car, '):
        chosen_classes(GENERAL, "car,lorry")


def test_a_rider_and_a_bicycle_are_one_road_user():
    kept = boxes_kept(("pedestrian", 0.9, [10, 0, 30, 45]), ("bicycle", 0.8, [5, 25, 40, 60]))
    assert kept == [("bicycle", [5, 0, 40, 60])]


def test_a_vehicle_has_one_box_and_no_driver_but_people_may_walk_before_it():
    kept = boxes_kept(
        ("car", 0.9, [0, 0, 100, 50]),
        ("truck", 0.6, [2, 0, 100, 52]),
        ("pedestrian", 0.9, [40, 5, 50, 20]),
        ("pedestrian", 0.9, [70, 10, 85, 60]),
    )
    assert kept == [("car", [0, 0, 100, 50]), ("pedestrian", [70, 10, 85, 60])]


def test_a_frame_may_have_no_boxes():
    nothing = np.empty((0, 4)), None, np.empty(0), np.empty(0, int)
    assert not len(one_box_each(sv.Detections(*nothing, data={"class_name": np.empty(0, str)})))
