"""The parts of dcp_data.megatron, the adapter for Megatron-LM."""
