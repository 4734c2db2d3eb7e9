"""The peer of the reference entry: the loops that a participant would write with a DataLoader."""

import copy
import os

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision import transforms

from rarescore_baseline.devices import fastest_precision

WORKERS = min(os.cpu_count(), 16)
RESIZE = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
FINISH = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
AUGMENT = [
    transforms.RandomResizedCrop(224, (0.8, 1), (1, 1)),
    transforms.RandomHorizontalFlip(),
    transforms.RandomVerticalFlip(),
    transforms.RandomApply([transforms.RandomRotation(15)], 0.8),
    transforms.RandomApply([transforms.ColorJitter(0.2, 0.2, 0.2, 0.1)], 0.8),
]


class Images(Dataset):
    def __init__(self, paths, labels, steps):
        self.paths, self.labels, self.prepare = paths, labels, transforms.Compose(steps)

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, row):
        return self.prepare(Image.open(self.paths[row]).convert("RGB")), self.labels[row]


def loader(paths, labels, device, batch_size, augment=(), sampler=None):
    return DataLoader(
        Images(paths, labels, [RESIZE, *augment, *FINISH]),
        batch_size,
        sampler=sampler,
        num_workers=WORKERS,
        persistent_workers=True,
        pin_memory=device.type == "cuda",
    )


def precision(device):
    return "bfloat16" if fastest_precision(device) == "bfloat16" else "float32"


def autocast(device):
    return torch.autocast(device.type, torch.bfloat16, enabled=precision(device) == "bfloat16")


def outputs(model, batches, device):
    with torch.no_grad(), autocast(device):
        found = [model.eval()(x.to(device, non_blocking=True)).float().cpu() for x, _ in batches]
    return torch.cat(found).numpy()


def extract(paths, folder, device, out):
    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).to(device)
    np.save(out, outputs(model, loader(paths, [0] * len(paths), device, 32), device))


def finetune(paths, labels, splits, folder, device, epochs, batch_size, out):
    """`splits` has each fold's rows for training, for validation and for scoring."""
    for training, validation, held_out in splits:
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=2).to(device)
        optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
        chances = 1 / np.bincount(labels[training])[labels[training]]
        sampler = WeightedRandomSampler(chances, len(training))
        batches = loader(paths[training], labels[training], device, batch_size, AUGMENT, sampler)
        checks, best = loader(paths[validation], labels[validation], device, batch_size), -1
        for _ in range(epochs):
            model.train()
            for x, y in batches:
                with autocast(device):
                    logits = model(x.to(device, non_blocking=True))
                    loss = torch.nn.functional.cross_entropy(logits, y.to(device))
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()
            margins = np.diff(outputs(model, checks, device))
            if (auroc := roc_auc_score(labels[validation], margins)) > best:
                best, kept = auroc, copy.deepcopy(model.state_dict())
        model.load_state_dict(kept)
        torch.save(kept, out)
        outputs(model, loader(paths[held_out], labels[held_out], device, batch_size), device)
