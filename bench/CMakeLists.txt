add_subdirectory(loader)
add_subdirectory(tokenizer)
add_subdirectory(packing)
