"""What the tests ask of detectron2 itself. Its own interpreter runs this, and no code of vda."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.data.detection_utils import read_image
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances, pairwise_iou
from detectron2.utils.events import EventStorage
from torchvision.ops import nms

NARROW = [
    *("MODEL.RESNETS.STEM_OUT_CHANNELS", 8, "MODEL.RESNETS.RES2_OUT_CHANNELS", 16),
    *("MODEL.RESNETS.WIDTH_PER_GROUP", 4, "MODEL.FPN.OUT_CHANNELS", 16),
    *("MODEL.ROI_BOX_HEAD.FC_DIM", 32, "MODEL.ROI_HEADS.NUM_CLASSES", 5),
    *("MODEL.RPN.POST_NMS_TOPK_TEST", 60, "INPUT.MIN_SIZE_TEST", 96),
]
FOR_THE_SCENES = [
    *("MODEL.RESNETS.DEPTH", 18, "MODEL.RESNETS.RES2_OUT_CHANNELS", 64),
    *("MODEL.RESNETS.OUT_FEATURES", ["res3"], "MODEL.RESNETS.NORM", "BN"),
    *("MODEL.BACKBONE.FREEZE_AT", 0, "MODEL.PIXEL_STD", [58.0] * 3, "INPUT.MIN_SIZE_TEST", 64),
    *("MODEL.ANCHOR_GENERATOR.SIZES", [[12, 21]], "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS", [[1.0]]),
    *("MODEL.RPN.IN_FEATURES", ["res3"], "MODEL.RPN.BATCH_SIZE_PER_IMAGE", 64),
    *("MODEL.RPN.POST_NMS_TOPK_TRAIN", 24, "MODEL.RPN.POST_NMS_TOPK_TEST", 16),
    *("MODEL.RPN.NMS_THRESH", 0.5, "MODEL.ROI_HEADS.NAME", "StandardROIHeads"),
    *("MODEL.ROI_HEADS.IN_FEATURES", ["res3"], "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE", 16),
    *("MODEL.ROI_HEADS.POSITIVE_FRACTION", 0.6, "MODEL.ROI_BOX_HEAD.NAME", "FastRCNNConvFCHead"),
    *("MODEL.ROI_BOX_HEAD.NUM_FC", 2, "MODEL.ROI_BOX_HEAD.FC_DIM", 128),
    *("MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION", 3),
]


def on_the_cpu(config, changes=()):
    config.merge_from_list(["MODEL.DEVICE", "cpu", *changes])
    return config


def save_random_weights(config, path):
    """As the zoo stores them. With its norms frozen, a fresh ResNet would overflow."""
    weights = build_model(config).state_dict()
    for name, value in weights.items():
        if name.endswith(("conv3.norm.weight", "stem.conv1.norm.weight")):
            value *= 0.1
        if name.endswith("cls_score.weight"):
            value.normal_(std=0.3)
    arrays = {name: value.numpy() for name, value in weights.items()}
    Path(path).write_bytes(pickle.dumps({"model": arrays, "__author__": "random"}, 2))


def narrow(name):
    """Writes config.yaml and weights.pkl, for a narrow model of the zoo."""
    config = on_the_cpu(model_zoo.get_config(f"{name}.yaml"), NARROW)
    Path("config.yaml").write_text(config.dump())
    save_random_weights(config, "weights.pkl")


def stand_in(name, folder):
    """Random weights at full size, under the name of the zoo's."""
    file = Path(folder, model_zoo.get_checkpoint_url(f"{name}.yaml").rpartition("/")[2])
    file.parent.mkdir(parents=True)
    save_random_weights(on_the_cpu(model_zoo.get_config(f"{name}.yaml")), file)


def predictor(weights):
    config = get_cfg()
    config.merge_from_file("config.yaml")
    return DefaultPredictor(on_the_cpu(config, ["MODEL.WEIGHTS", weights]))


def infer(*pictures):
    """Writes N.npz: the proposals of detectron2's own inference, in the bottom-up rule's order."""
    predict, seen = predictor("weights.pkl"), {}
    head = predict.model.roi_heads.box_predictor
    head = head[0] if isinstance(head, torch.nn.ModuleList) else head
    predict.model.proposal_generator.register_forward_hook(
        lambda _, __, y: seen.update(rpn=y[0][0])
    )
    head.register_forward_hook(lambda _, x, y: seen.update(features=x[0], logits=y[0]))
    for number, picture in enumerate(pictures):
        predict(read_image(picture, "BGR"))
        boxes, (height, width) = seen["rpn"].proposal_boxes.tensor, seen["rpn"].image_size
        best = torch.zeros(len(boxes))
        for scores in seen["logits"].softmax(dim=1).T[:-1]:
            alive = nms(boxes, scores, 0.3)
            best[alive] = best[alive].maximum(scores[alive])
        order = best.argsort(descending=True, stable=True)
        shares = boxes / torch.tensor([width, height] * 2)
        np.savez(
            f"{number}.npz", boxes=shares[order], features=seen["features"][order], best=best[order]
        )


def labelled(root, side):
    content = json.loads(Path(root, f"annotations/instances_{side}.json").read_text())
    for image in content["images"]:
        notes = [note for note in content["annotations"] if note["image_id"] == image["id"]]
        boxes = torch.tensor([note["bbox"] for note in notes], dtype=torch.float32)
        boxes[:, 2:] += boxes[:, :2]
        classes = torch.tensor([note["category_id"] - 1 for note in notes])
        pixels = read_image(f"{root}/images/{side}/{image['file_name']}", "BGR").copy()
        yield pixels, Instances(pixels.shape[:2], gt_boxes=Boxes(boxes), gt_classes=classes)


def train(root, steps):
    """Writes config.yaml and weights.pth, and prints the percentage of val objects found."""
    examples = [
        {"image": torch.from_numpy(pixels).permute(2, 0, 1), "instances": objects}
        for pixels, objects in labelled(root, "train2014")
    ]
    classes = 1 + max(int(example["instances"].gt_classes.max()) for example in examples)
    config = on_the_cpu(get_cfg(), [*FOR_THE_SCENES, "MODEL.ROI_HEADS.NUM_CLASSES", classes])
    model = build_model(config).train()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=int(steps))
    with EventStorage():
        for rows in torch.randint(len(examples), (int(steps), 8)):
            optimizer.zero_grad()
            sum(model([examples[row] for row in rows]).values()).backward()
            optimizer.step()
            schedule.step()
    Path("config.yaml").write_text(config.dump())
    torch.save({"model": model.state_dict()}, "weights.pth")

    predict, found = predictor("weights.pth"), []
    for pixels, objects in labelled(root, "val2014"):
        out = predict(pixels)["instances"]
        near = pairwise_iou(objects.gt_boxes, out.pred_boxes) >= 0.5
        right = (objects.gt_classes[:, None] == out.pred_classes) & (out.scores >= 0.5)
        found += (near & right).any(dim=1).tolist()
    print("recall", 100 * np.mean(found))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    {f.__name__: f for f in (narrow, stand_in, infer, train)}[sys.argv[1]](*sys.argv[2:])
