// JSONL, and the files with which preprocessing goes on after a stop.
#include <zstd.h>

#include <nlohmann/json.hpp>

#include "chat/chat_encoder.h"
#include "dcp/preprocess.h"
#include "fuzz/targets.h"
#include "input/chunk_reader.h"
#include "input/json/json_string.h"
#include "input/stream_source.h"
#include "pipeline/output/checkpoint.h"
#include "support/cpp/scratch.h"

namespace dcp::fuzz {
namespace {

using nlohmann::json;
using test::Scratch;

const std::string kLong(300, 'x');
const std::vector<std::string> kRecords = {
    R"({"id": 1.5e3, "text": "a\n\u00e9\ud83d\ude00 語 \"\\\/"})",
    R"({"text": ["a", "", "b"], "meta": {"x": [NaN, -Infinity, 123456789012345678901234567890, null, true]}})",
    R"({"text": 1, "t\u0065xt": ")" + kLong + R"(\ud800\t", ")" + kLong + R"(": []} )"};

// On the heap with no more than the promised padding, so that AddressSanitizer sees a step past it.
std::vector<char> padded(const std::string& text) {
  std::vector<char> bytes(text.size() + ByteBuffer::kPadding, '\\');
  text.copy(bytes.data(), text.size());
  return bytes;
}

Target json_string() {
  return {{R"(a\n\u00e9\ud83d\ude00 語 \"\\\/\b" rest)", kLong + R"(\u4e2d\u6587\u4e2d\u6587\ud800\r\n")"},
          [](const std::string& input) {
            const std::vector<char> in = padded(input);
            std::vector<char> out = in;
            const UnescapedString found = unescape_json_string({in.data(), input.size()}, out.data());
            require(found.read_bytes <= input.size() && found.written_bytes <= input.size(),
                    "it stays in bounds");
            if (found.fault != nullptr) throw Error(found.fault);
            const json theirs = json::parse('"' + input.substr(0, found.read_bytes + 1), nullptr, false);
            require(theirs.is_discarded() || theirs == std::string(out.data(), found.written_bytes),
                    "another parser agrees");
          }};
}

Target json_record() {
  return {kRecords, [](const std::string& input) {
            SpareMemory spare;
            JsonRecordParser parser({"text"}, spare);
            // A line has no line break, and the other parser would take a null or a byte-order mark as well.
            const std::string line = input.substr(0, input.find_first_of(std::string_view("\n\0", 2)));
            const std::vector<char> in = padded(line);
            const json theirs = line.starts_with('{') ? json::parse(line, nullptr, false) : json();
            const bool has_text = theirs.contains("text") && theirs.at("text").is_string();
            try {
              const Record& record = *test::or_throw(parser.parse({in.data(), line.size()}));
              for (const std::string_view text : record.fields[0]) {
                require(std::string(text.data(), text.size() + kTextPadding).starts_with(text),
                        "its padding can be read");
              }
              require(!has_text || record.fields[0].at(0) == theirs.at("text").get<std::string>(),
                      "another parser agrees");
            } catch (const BadRecord& fault) {
              require(!has_text || std::string_view(fault.what()).find("nested") != std::string_view::npos,
                      "good JSON is taken");
              throw;
            }
          }};
}

struct Reading {
  std::vector<std::string> texts;
  std::uint64_t lines = 0;
  std::uint64_t rejects = 0;

  void add(ChunkSource& source, const ReadSettings& settings) {
    SpareMemory spare;
    ChunkReader reader(settings, /*skip_bad_records=*/true, spare);
    ChunkTally tally;
    const auto consume = [&](const Record& record) {
      texts.insert(texts.end(), record.fields[0].begin(), record.fields[0].end());
    };
    for (Chunk chunk; source.next(chunk); chunk.text.clear()) reader.read(chunk, consume, tally);
    lines += tally.lines;
    rejects += tally.rejects.size();
  }
  bool operator==(const Reading&) const = default;
};

// The template has a place for every field, so that a record gets as far as the mask.
Target chat_record() {
  return {
      {R"({"system": "s", "tools": "[{\"name\": \"f\"}]", "x": NaN, "messages": [{"role": "user", "content": [
             {"type": "text", "text": "q"}]}, {"role": "assistant", "thinking": "r", "tool_calls": [{"function":
             {"name": "f", "arguments": "{\"n\": [1e999, \"a\"]}"}}]}, {"role": "tool", "content": {"a": 1}}]})",
       R"({"conversations": [{"from": "human", "value": ""}, {"from": "gpt", "value": "<think>r</think>a"},
             {"from": "function_call", "value": "[{\"name\": \"f\"}]"}, {"from": "gpt", "value": "", "weight": 1}]})",
       R"({"instruction": "i", "input": "j", "output": "o", "history": [["q", "a"]], "label": true})"},
      [](const std::string& input) {
        TokenizerOptions bytes;
        bytes.type = "ByteTokenizer";
        const std::unique_ptr<Tokenizer> tokenizer = Tokenizer::load(bytes);
        const ChatOptions chat{.format = {},
                               .chat_template =
                                   "{{ tools | tojson }}{% for m in messages %}{{ m.role }}:"
                                   "{{ m.thinking }}{{ m.content.split('</think>')[-1] }}"
                                   "{{ m.tool_calls | tojson if m.tool_calls }};{% endfor %}"};
        const ChatLayout layout({}, chat, *tokenizer);
        const std::unique_ptr<Encoder> encoder = tokenizer->make_encoder();
        SpareMemory spare;
        ChatEncoder chats(layout, *encoder, spare);
        const std::vector<char> in = padded(input);
        const EncodedChats& encoded = chats.encode({in.data(), input.size()});
        require(encoded.flags.size() == encoded.ids.size(), "each token has a flag");
      }};
}

Target jsonl() {
  const auto scratch = std::make_shared<Scratch>();
  const std::string text = "\xEF\xBB\xBF" + kRecords[0] + "\r\n\n" + kRecords[1] + "\nbad\n" + kRecords[2];
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  const std::string gzip("\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x03\0\xfc\xff{}\n\x06\xb0\xa1\xdd\x03\0\0\0", 26);
  return {{text, packed, gzip + gzip}, [=](const std::string& input) {
            if (input.starts_with("PAR1")) return;  // That is Arrow's to parse.
            const std::string path = scratch->write("in", input);
            const InputFile file{.path = path, .size_bytes = input.size(), .location = path};
            const ReadSettings settings{{"text"}, 700, scratch->root()};
            TextStream stream;
            Reading streamed;
            stream.open(file.open());
            streamed.add(*open_stream(file, stream, 0, settings), settings);
            Reading sliced;
            const std::uint64_t step = 1 + input.size() / (1 + std::hash<std::string>()(input) % 9);
            for (std::uint64_t begin = 0; begin < input.size(); begin += step)
              sliced.add(
                  *open_slice(file, {0, begin, std::min(begin + step, input.size())}, 0, settings, stream),
                  settings);
            require(sliced == streamed, "slices give each record once");
          }};
}

// A job of three tasks whose join was stopped. The first byte says which of its files the rest replaces. A
// state gets the right fingerprint, so that damage gets past that check.
class StoppedJob {
 public:
  static constexpr std::array kFiles = {"plan.json", "merge.json", "part-2/checkpoint.json",
                                        "part-2/rejects"};

  StoppedJob() {
    TokenizerOptions bytes;
    bytes.type = "ByteTokenizer";
    tokenizer_ = Tokenizer::load(bytes);
    options_.inputs = {
        scratch_.write("in", kRecords[0] + "\nbad\n" + kRecords[0] + "\n" + kRecords[0] + "\nbad\n")};
    options_.output_prefix = scratch_ / "out/c";
    options_.skip_bad_records = true;
    options_.workers = 1;
    std::vector<std::string> notes;
    const Job job(options_, *tokenizer_, notes);
    work_ = job.directory().substr(scratch_.root().size() + 1) + "/";
    // Without its marker, a part is taken up again from its checkpoint.
    for (const int index : {0, 1, 2}) {
      options_.task = Task{3, index};
      preprocess(options_, *tokenizer_);
      remove_tree(job.finished_marker(index));
    }
    store_merge_checkpoint(job, {1, load_checkpoint(job, 0).value_or(Checkpoint()).drafts});
    options_.task.reset();
    std::filesystem::copy(scratch_ / "out", scratch_ / "stopped", std::filesystem::copy_options::recursive);
  }

  std::vector<std::string> examples() const {
    std::vector<std::string> all;
    for (const std::string name : kFiles) {
      const std::string text = read_file(scratch_ / (work_ + name));
      all.push_back(std::to_string(all.size()) +
                    (name.ends_with("json") ? json::parse(text).at("state").dump() : text));
    }
    return all;
  }

  void resume(const std::string& input) const {
    remove_tree(scratch_ / "out");
    std::filesystem::copy(scratch_ / "stopped", scratch_ / "out", std::filesystem::copy_options::recursive);
    const std::string name = kFiles.at(static_cast<std::uint8_t>(input[0]) % kFiles.size());
    std::string text = input.substr(input.empty() ? 0 : 1);
    if (name.ends_with("json")) {
      text = R"({"version": 1, "fingerprint": ")" + fingerprint(std::as_bytes(std::span(text))) +
             R"(", "state": )" + text + "}";
    }
    scratch_.write(work_ + name, text);
    if (load_plan(scratch_ / work_).value_or(Plan()).parts() > 16) return;  // It would only be slow.
    preprocess(options_, *tokenizer_);
  }

 private:
  Scratch scratch_;
  std::unique_ptr<Tokenizer> tokenizer_;
  PreprocessOptions options_;
  std::string work_;
};

Target checkpoint() {
  const auto job = std::make_shared<StoppedJob>();
  return {job->examples(), [=](const std::string& input) { job->resume(input); }};
}

}  // namespace

std::vector<NamedTarget> input_targets() {
  return {{"json_string", json_string},
          {"json_record", json_record},
          {"chat_record", chat_record},
          {"jsonl", jsonl},
          {"checkpoint", checkpoint}};
}

}  // namespace dcp::fuzz
