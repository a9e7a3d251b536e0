# The paper's values, unless the recipe has its own under recipe.generator.
_target_: umg.generator.universal.UmgGenerator
encoder: ${oc.select:recipe.generator.encoder,vgg19} # or vgg16
weights: ${oc.select:recipe.generator.weights,null} # a safetensors file; null downloads timm/<encoder>.tv_in1k
depth: ${oc.select:recipe.generator.depth,4} # the encoder ends at relu<depth>_1
decoder_width: ${oc.select:recipe.generator.decoder_width,64} # channels at full resolution; 64 mirrors the encoder
discriminator_width: ${oc.select:recipe.generator.discriminator_width,64}
skips: ${oc.select:recipe.generator.skips,false} # AdaIN at every level of the encoder, each joined to the decoder
grain: ${oc.select:recipe.generator.grain,false} # the decoder also adds noise, as a sensor does
size: ${oc.select:recipe.generator.size,256} # patches are resized to this
crop: ${oc.select:recipe.generator.crop,96} # train on a random window of each 96-pixel patch
steps: ${oc.select:recipe.generator.steps,20000}
batch_size: ${oc.select:recipe.generator.batch_size,8}
learning_rate: ${oc.select:recipe.generator.learning_rate,1.0e-4}
decay: ${oc.select:recipe.generator.decay,false} # cosine decay of the learning rate
alpha: ${alpha}
lambda_c: ${lambda_c}
lambda_s: ${lambda_s}
lambda_adv: ${oc.select:recipe.generator.lambda_adv,1.0}
lambda_reconstruction: ${oc.select:recipe.generator.lambda_reconstruction,0.0} # L1 between a patch and its own decoding
lambda_ridges: ${oc.select:recipe.generator.lambda_ridges,0.0} # correlation with the content's ridges
lambda_texture: ${oc.select:recipe.generator.lambda_texture,0.0} # ratios of the deviations at relu1_1
residual: ${oc.select:recipe.generator.residual,false} # train on the residual output, with alpha drawn for each sample
shared: ${oc.select:recipe.generator.shared,false} # one generator for lives and spoofs; a pair still has one class
saturating: ${oc.select:recipe.generator.saturating,false} # true: Eq. 7 as printed
source_content: ${oc.select:recipe.generator.source_content,false} # across sensors, also take content from the source's lives in training
