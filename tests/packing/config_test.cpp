#include "dcp/cost_model.h"
#include "dcp/torchtitan.h"
#include "support/cpp/scratch.h"

namespace dcp {
namespace {

using test::FailsWith;

class Configs : public ::testing::Test {
 protected:
  CostModel cost_of(const std::string& json) {
    scratch_.write("config.json", json);
    return cost_model_for(read_model_shape(scratch_.root()));
  }
  // Reads a model of eight layers that also has these keys.
  ModelShape shape_with(const std::string& keys) {
    return read_model_shape(scratch_.write(
        "config.json",
        R"({"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 8, )" + keys + "}"));
  }
  TorchtitanConfig job_of(const std::string& toml) {
    return read_torchtitan_config(scratch_.write("job.toml", toml));
  }

  // Multiply-adds in one layer's matrices, which the fixed cost is measured against.
  static double weights(const CostModel& cost) { return 218'103'808.0 * 64 / cost.microbatch_overhead; }

  test::Scratch scratch_;
};

TEST_F(Configs, ADenseModelOf8BGivesTheDefaults) {
  const std::string model = R"({"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336,
      "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null})";
  EXPECT_EQ(cost_of(model), CostModel{});
  EXPECT_EQ(cost_of("\xEF\xBB\xBF{\"hidden_size\": 7,\r\n\"text_config\": " + model + "}"), CostModel{});
}

TEST_F(Configs, CountsTheWeightsThatATokenMeets) {
  EXPECT_NEAR(weights(cost_of(R"({"model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12})")),
              12 * 768 * 768, 1);
  EXPECT_NEAR(weights(cost_of(R"({"hidden_size": 2048, "num_hidden_layers": 48, "num_attention_heads": 32,
      "num_key_value_heads": 4, "head_dim": 128, "intermediate_size": 6144, "num_experts_per_tok": 8,
      "moe_intermediate_size": 768})")),
              2048 * (2 * 4096 + 2 * 512) + 8 * 3 * 2048 * 768, 1);
  // DeepSeek-V3 has 37B active parameters, of which its two embeddings hold 1.85B.
  EXPECT_NEAR(
      61 * weights(cost_of(R"({"hidden_size": 7168, "num_hidden_layers": 61, "num_attention_heads": 128,
      "intermediate_size": 18432, "moe_intermediate_size": 2048, "num_experts_per_tok": 8, "n_shared_experts": 1,
      "first_k_dense_replace": 3, "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128,
      "qk_rope_head_dim": 64, "v_head_dim": 128})")),
      35.6e9, 0.5e9);
}

TEST_F(Configs, SlidingWindowsAndKvHeadsChangeAttentionAndExchange) {
  const std::string start = R"({"hidden_size": 1024, "num_hidden_layers": 2, "num_attention_heads": 8)";
  const CostModel full = cost_of(start + "}");
  const CostModel half = cost_of(start + R"(, "layer_types": ["sliding_attention", "full_attention"]})");
  EXPECT_DOUBLE_EQ(half.attention_break_even, 2 * full.attention_break_even);
  EXPECT_LT(cost_of(start + R"(, "num_key_value_heads": 1})").ring_cost_in_node, full.ring_cost_in_node / 6);
}

TEST_F(Configs, FindsTheKindsOfLayersUnderEachFamilysKeys) {
  // The numbers count local layers, their window, recurrent layers, and layers without attention or an FFN.
  const std::pair<const char*, std::array<std::int64_t, 5>> cases[] = {
      {R"("hybrid_override_pattern": "M-M-M*ME", "mamba_num_heads": 2, "chunk_size": 128)", {0, 0, 4, 7, 5}},
      {R"("layers_block_type": ["mamba", "mamba", "mamba", "attention", "mamba", "mamba", "mamba", "mamba"])",
       {0, 0, 7, 7, 0}},
      {R"("hybrid_layer_pattern": [0, 1, 1, 1, 1, 0, 1, 1], "sliding_window": 128, "swa_head_dim": 16)",
       {6, 128, 0, 0, 0}},
      {R"("linear_attn_config": {"full_attn_layers": [4, 8], "kda_layers": [1, 2, 3, 5, 6, 7]})",
       {0, 0, 6, 6, 0}},
      {R"("attn_type_list": [0, 0, 0, 0, 0, 0, 0, 1])", {0, 0, 7, 7, 0}},
      {R"("attn_layer_period": 3, "attn_layer_offset": 1)", {0, 0, 5, 5, 0}},
      {R"("attn_layer_indices": [0, 7])", {0, 0, 6, 6, 0}},
      {R"("full_attention_interval": 4)", {0, 0, 6, 6, 0}},
      {R"("model_type": "falcon_h1", "mamba_d_ssm": 64)", {0, 0, 8, 0, 0}},
      {R"("model_type": "llama4_text", "attention_chunk_size": 8192, "no_rope_layers": [])",
       {6, 4096, 0, 0, 0}},
      {R"("sliding_window_pattern": "LLG", "sliding_window": 512)", {6, 512, 0, 0, 0}},
      {R"("model_type": "gemma2", "sliding_window": 512)", {4, 512, 0, 0, 0}},
      {R"("model_type": "mistral", "sliding_window": 512)", {8, 512, 0, 0, 0}},
      {R"("model_type": "qwen2", "sliding_window": 512, "max_window_layers": 5, "use_sliding_window": true)",
       {3, 512, 0, 0, 0}},
      {R"("model_type": "qwen2", "sliding_window": 512, "max_window_layers": 5, "use_sliding_window": false)",
       {}},
      {R"("sliding_window": 262144, "max_position_embeddings": 131072)", {}},
      {R"("model_type": "mistral", "sliding_window": null, "sparse_attention": false)", {}},
      {R"("limit": [-Infinity, Infinity, NaN], "name": "a \" Infinity", "attention_dropout": 0.1)", {}}};
  for (const auto& [keys, expected] : cases) {
    const ModelShape shape = shape_with(keys);
    EXPECT_EQ((std::array{shape.local_attention_layers, shape.attention_window, shape.recurrent_layers,
                          shape.layers_without_attention, shape.layers_without_ffn}),
              expected)
        << keys;
  }
  EXPECT_EQ(read_model_shape(scratch_.write("list.json", R"({"llm_config": {"hidden_size": 64,
      "num_attention_heads": 4, "layers_block_type": ["mamba", "attention"]}})"))
                .num_layers,
            2);
}

TEST_F(Configs, RefusesAttentionThatItCannotModel) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("block_configs": [{"attention": {"no_op": true}}])", "\"block_configs\" may change"},
      {R"("index_topk": 2048)", "\"index_topk\" may change"},
      {R"("someday_attention_mode": "fast")", "\"someday_attention_mode\" may change"},
      {R"("dense_attention_every_n_layers": 2)", "\"dense_attention_every_n_layers\" may change"},
      {R"("mamba_d_state": 16)", "\"mamba_d_state\" may change"},
      {R"("linear_attn_config": {"head_dim": 16})", "\"linear_attn_config.head_dim\" may change"},
      {R"("attn_config": {"attn_type": "other"})", "\"attn_type\" may change"},
      {R"("layer_types": ["indexed_attention"])", "no estimate for \"indexed_attention\""},
      {R"("hybrid_override_pattern": "M-M-D*M-")", "the kind 'D'"},
      {R"("hybrid_layer_pattern": [0, 2])", "no estimate for 2"},
      {R"("layer_types": ["full_attention"])", "lists the kinds of 1"},
      {R"("layer_types": "full_attention")", "must be a list of strings"},
      {R"("attn_layer_indices": [8])", "names layer 8"},
      {R"("attention_chunk_size": 8192)", "no \"layer_types\""},
      {R"("sliding_window": 512)", "no \"layer_types\""},
      {R"("model_type": "qwen3_next")", "no \"layer_types\""}};
  for (const auto& [keys, message] : cases)
    EXPECT_THAT([&] { shape_with(keys); }, FailsWith("config.json", message, "--full-attention-layers"))
        << keys;
}

TEST_F(Configs, CountsEachBlockOfAHybridModel) {
  // Mamba has 64 x (3 x 128 + 2 x 16) weights, attention has 4 x 64 x 64, and an FFN has 2 x 64 x 256.
  const ModelShape shape = shape_with(R"("model_type": "nemotron_h", "hybrid_override_pattern": "M-M-M*M-",
      "expand": 2, "n_groups": 1, "ssm_state_size": 16, "intermediate_size": 256)");
  EXPECT_NEAR(8 * weights(cost_model_for(shape)), 4 * 26'624 + 16'384 + 3 * 32'768, 1e-6);
  EXPECT_EQ(cost_model_for(with_layer_pattern(shape, "M-M-|M*M-/M*")), cost_model_for(shape));
  // Each of a window's 100 keys costs a token one multiply-add for each element of the key and the value.
  EXPECT_NEAR(weights(cost_model_for(shape_with(R"("model_type": "mistral", "sliding_window": 100)"))) -
                  weights(cost_model_for(shape_with(R"("model_type": "llama")"))),
              100 * 2 * 64, 1e-6);
}

TEST_F(Configs, TensorParallelismShrinksTheNode) {
  EXPECT_EQ(cost_model_for(kDefaultModelShape, 4),
            (CostModel{.microbatch_overhead = 256, .ranks_per_node = 2}));
  EXPECT_THAT([] { cost_model_for({.hidden_size = 8}); }, FailsWith<UsageError>("--num-layers"));
}

TEST_F(Configs, NamesWhatIsWrongWithAModel) {
  EXPECT_THAT([&] { cost_of("{"); }, FailsWith("config.json", "line 1"));
  EXPECT_THAT([&] { cost_of("[]"); }, FailsWith("found no \"hidden_size\""));
  EXPECT_THAT([&] { cost_of(R"({"hidden_size": "8"})"); }, FailsWith("\"hidden_size\" must be"));
}

TEST_F(Configs, ReadsTorchtitansDegrees) {
  TorchtitanConfig job = job_of(
      "\xEF\xBB\xBF[training]\r\nseq_len = 8_192\r\nlocal_batch_size = 2\r\n[parallelism]\r\n"
      "data_parallel_replicate_degree = 2\r\ndata_parallel_shard_degree = -1\r\ncontext_parallel_degree = "
      "4\r\n"
      "tensor_parallel_degree = 2\r\nexpert_parallel_degree = 8\r\n");
  EXPECT_EQ(std::tuple(job.cp, job.tp, job.pp, job.seq_len, job.local_batch_size),
            std::tuple(4, 2, 1, 8192, 2));
  EXPECT_EQ(job.data_parallel_size(48), 6);
  EXPECT_THAT([&] { job.data_parallel_size({}); }, FailsWith<UsageError>("give --world-size"));
  EXPECT_THAT([&] { job.data_parallel_size(40); }, FailsWith<UsageError>("cannot make --world-size 40"));

  job = job_of("[training]\ndata_parallel_shard_degree = 3\n[experimental]\ncontext_parallel_degree = 2\n");
  EXPECT_EQ(job.data_parallel_size({}), 3);
  EXPECT_EQ(job.data_parallel_size(6), 3);
}

TEST_F(Configs, NamesWhatIsWrongWithAJob) {
  EXPECT_THAT([&] { job_of("[training]\nseq_len ="); }, FailsWith("job.toml:2"));
  EXPECT_THAT([&] { job_of("[project]\n"); }, FailsWith("neither [parallelism]"));
  for (const std::string value : {"0", "-1", "2.5", "true", "\"2\"", "4294967298"}) {
    EXPECT_THAT([&] { job_of("[parallelism]\ncontext_parallel_degree = " + value); },
                FailsWith("job.toml:2", "context_parallel_degree must be"));
  }
}

}  // namespace
}  // namespace dcp
