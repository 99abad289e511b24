# Licence
recipe: TrainBiEncoderRecipe   # ours
shared: &flags {fullgraph: no, lr: 1e-4, mask: 010}
model:
    _target_: 'some.Model'
    pretrained_model_name_or_path: "org/model"

distributed:
    strategy: ddp  # for now
other: *flags
compile:
    # why
    enabled: false
    mode: "default"  # or faster
tail: [1,   2]
