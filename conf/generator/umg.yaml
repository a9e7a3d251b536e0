name: umg
encoder: vgg19 # or vgg16
weights: null # a safetensors file; null downloads timm/<encoder>.tv_in1k
depth: 4 # the encoder ends at relu<depth>_1
decoder_width: 64 # channels at full resolution; 64 mirrors the encoder
discriminator_width: 64
skips: false # AdaIN at every level of the encoder, each joined to the decoder
grain: false # the decoder also adds noise, as a sensor does
size: 256 # patches are resized to this
crop: 96 # train on a random window of each 96-pixel patch
steps: 20000
batch_size: 8
learning_rate: 1.0e-4
decay: false # cosine decay of the learning rate
alpha: ${alpha}
lambda_c: ${lambda_c}
lambda_s: ${lambda_s}
lambda_adv: 1.0
lambda_reconstruction: 0.0 # L1 between a patch and its own decoding
lambda_ridges: 0.0 # correlation with the content's ridges
lambda_texture: 0.0 # ratios of the deviations at relu1_1
residual: false # train on the residual output, with alpha drawn for each sample
shared: false # one generator for lives and spoofs; a pair still has one class
saturating: false # true: Eq. 7 as printed
source_content: false # across sensors, also take content from the source's lives in training
