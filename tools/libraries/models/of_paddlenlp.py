"""PaddleNLP's encoders, decoders and translators."""

from case import Case, images, tokens
from paddlenlp import transformers

SMALL = {
    "vocab_size": 96,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}
PAIRED = {
    "vocab_size": 96,
    "d_model": 32,
    **dict.fromkeys(("num_encoder_layers", "num_decoder_layers"), 2),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 4),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 64),
}
T5 = {"vocab_size": 96, "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}


def small(name, sizes=SMALL, decodes=False, **more):
    def make():
        kind = getattr(transformers, name)
        model, ids = kind(kind.config_class(**sizes | more)), tokens()
        if not decodes:
            return Case(model, (ids,))
        return Case(model, (ids, tokens(7)), lambda x, y: model(x, decoder_input_ids=y))

    return make


def clip():
    config = transformers.CLIPConfig(
        text_config=SMALL, vision_config=SMALL | {"image_size": 32, "patch_size": 8}
    )
    model = transformers.CLIPModel(config)
    return Case(model, (tokens(), images(32)), lambda x, y: model(x, y, return_dict=False)[:2])


CASES = {
    "BERT": small("BertForPretraining"),
    "ERNIE": small("ErnieForSequenceClassification"),
    "GPT": small("GPTForCausalLM"),
    "Llama": small("LlamaForCausalLM"),
    "T5": small("T5ForConditionalGeneration", T5, decodes=True),
    "BART": small("BartForConditionalGeneration", PAIRED, decodes=True),
}
USUAL = """AlbertModel RobertaForMaskedLM ElectraModel DebertaModel DebertaV2Model RoFormerModel
    RoFormerv2Model MPNetModel FNetModel DistilBertModel MegatronBertModel TinyBertModel
    ErnieMModel SkepModel LayoutLMModel NystromformerModel BloomForCausalLM"""
WIDE = {
    **{name: small(name) for name in USUAL.split()},
    "ConvBertModel": small("ConvBertModel", embedding_size=32),
    "ChatGLMv2": small(
        "ChatGLMv2ForCausalLM", padded_vocab_size=96, kv_channels=8, ffn_hidden_size=64
    ),
    "XLNet": small("XLNetModel", {"vocab_size": 96}, d_model=32, n_layer=2, n_head=4, d_inner=64),
    "MBart": small("MBartForConditionalGeneration", PAIRED, decodes=True),
    "Pegasus": small("PegasusForConditionalGeneration", PAIRED, decodes=True),
    "CLIP": clip,
}
