# Any other argument of Lightning's Trainer may be added, as in trainer.gradient_clip_val=1.
accelerator: auto # CUDA, else Apple's GPU, else the CPU
devices: 1 # [N] is the Nth GPU; several, as in 2, [0,1] or -1 for all, mean DDP
fast: true # false: plain float32, with no compilation and no CUDA graph
compile: auto # torch.compile; auto uses it on CUDA, for stages long enough to repay it
precision: auto # bf16-mixed where the hardware has it, else 32-true; or any of Lightning's
exact_scores: ${calibrate} # score in float32 on a GPU too, since calibration magnifies rounding
workers: auto # processes that assemble batches; they never change a result
checkpoint_seconds: 60 # between checkpoints; a signal saves one at once
