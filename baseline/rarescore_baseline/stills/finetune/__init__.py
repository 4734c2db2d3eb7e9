"""Fine-tuning a backbone on still images, in full or with LoRA."""
