"""The event task (RARE-VISION): labelled stretches of video, judged by temporal mAP."""
