# Lightning's own keys. Add others with a plus: +trainer.profiler=simple
accelerator: auto # a GPU where there is one
devices: 1
num_nodes: 1
max_epochs: null # the passes of the model's schedule
enable_progress_bar: true
logger: false # csv, tensorboard, or any of Lightning's by its _target_
