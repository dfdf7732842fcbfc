// The data side of a training loop, as rank 1 of 2. Usage: read-batches PREFIX
#include <dcp/error.h>
#include <dcp/loader.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: read-batches PREFIX\n";
    return 2;
  }
  dcp::LoaderOptions options;
  options.data.data_path = {argv[1]};
  options.data.split = "100,0,0";
  options.data.seq_length = 64;
  options.data.global_batch_size = 8;
  options.data.train_iters = 3;
  options.micro_batch_size = 2;
  options.grid = dcp::Grid::megatron({.dp = 2});
  options.rank = 1;

  try {
    dcp::Loader loader(options);  // Builds the index cache if it is missing.
    for (auto step = loader.next_step(); !step.empty(); step = loader.next_step()) {
      for (const dcp::Batch& batch : step) {
        // A model would take batch.tokens, batch.labels, batch.loss_mask and batch.position_ids here.
        std::cout << "step " << batch.step << ", micro-batch " << batch.microbatch << ": " << batch.rows
                  << " x " << batch.columns << " tokens, first id " << batch.tokens[0] << ", "
                  << std::reduce(batch.loss_mask.begin(), batch.loss_mask.end()) << " supervised\n";
      }
    }
    std::cout << "resume with consumed_samples = " << loader.consumed_samples() << "\n";
  } catch (const dcp::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
