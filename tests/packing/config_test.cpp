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
