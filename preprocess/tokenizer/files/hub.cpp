#include "dcp/internal/hub.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <chrono>
#include <cstdlib>
#include <format>
#include <map>
#include <thread>
#include <vector>

#include "dcp/error.h"
#include "dcp/file.h"
#include "tokenizer/files/http.h"

namespace dcp {
namespace {

// A model's tokenizer is the first of these files that the model has.
constexpr std::array kTokenizerFiles = {"tokenizer.json", "tekken.json", "tiktoken.model"};
// They are stored after the tokenizer and in this order, so a cache that has the last file has them all.
constexpr std::array kSettingsFiles = {"special_tokens_map.json",
                                       "added_tokens.json",
                                       "config.json",
                                       "chat_template.jinja",
                                       "additional_chat_templates/tool_use.jinja",
                                       "tokenizer_config.json"};
// Long enough for the tasks of one job to start without each asking again.
constexpr std::chrono::minutes kUnconfirmedLifetime(10);

// The first of these variables that is set.
std::string setting(std::initializer_list<const char*> names, const std::string& fallback = {}) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return fallback;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = setting(names);
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* on) { return boost::iequals(value, on); });
}

std::string path_setting(std::initializer_list<const char*> names, const std::string& fallback) {
  const std::string path = setting(names, fallback);
  return path.starts_with("~/") ? setting({"HOME"}) + path.substr(1) : path;
}

std::string hub_home() {
  return path_setting({"HF_HOME"}, setting({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
}

std::string read_if_present(const std::string& path) {
  return file_status(path) ? boost::trim_copy(read_file(path)) : "";
}

std::string access_token() {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  const std::string token = boost::trim_copy(setting({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
  return token.empty() ? read_if_present(path_setting({"HF_TOKEN_PATH"}, hub_home() + "/token")) : token;
}

// It becomes part of a path, so nothing else may pass.
bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void store(const std::string& path, std::string_view contents) {
  create_directories(directory_of(path));
  write_file_atomically(path, contents);
}

// One model's folder in the cache, in the layout that huggingface_hub reads and writes.
class CachedModel {
 public:
  explicit CachedModel(const std::string& name)
      : name_(name),
        root_(path_setting({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home() + "/hub") + "/models--" +
              boost::replace_all_copy(name, "/", "--")),
        commit_(read_if_present(root_ + "/refs/main")) {}

  std::string folder() const { return root_ + "/snapshots/" + commit_; }
  bool has(const std::string& file) const { return is_commit(commit_) && file_status(folder() + "/" + file); }

  // Returns the first tokenizer file that the model is not known to lack.
  std::string tokenizer_file() const {
    const auto* found = std::ranges::find_if(
        kTokenizerFiles, [&](const char* file) { return has(file) || !is_known_absent(file); });
    return found != kTokenizerFiles.end() ? *found : kTokenizerFiles.front();
  }
  bool is_complete() const {
    // Mistral's models may have no settings, since tekken.json needs none.
    return has(tokenizer_file()) && (has(kSettingsFiles.back()) || (tokenizer_file() == "tekken.json" &&
                                                                    is_known_absent(kSettingsFiles.back())));
  }

  // Whether it is time to ask again for files that a server said nothing certain about.
  bool needs_recheck() const {
    const std::optional<FileStatus> mark = file_status(unconfirmed_mark());
    return mark &&
           std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(mark->modified_ns) >
               kUnconfirmedLifetime;
  }

  // Stores nothing until every file has come or is known to be absent.
  void fetch() {
    if (!has(tokenizer_file())) find_tokenizer();
    std::vector<std::string> files = {tokenizer_file()};
    files.append_range(kSettingsFiles);
    std::map<std::string, std::string> fetched;
    std::vector<std::string> unconfirmed = files;
    std::erase_if(unconfirmed, [&](const std::string& file) { return has(file) || is_known_absent(file); });
    const auto settle = [&](const std::string& file) { return download(file, fetched); };
    std::erase_if(unconfirmed, settle);
    if (!unconfirmed.empty()) std::this_thread::sleep_for(std::chrono::seconds(1));
    std::erase_if(unconfirmed, settle);

    // Some mirrors never confirm an absence, and have to be believed for now.
    const bool confirms =
        std::ranges::any_of(kSettingsFiles, [&](const char* file) { return is_known_absent(file); });
    if (!unconfirmed.empty() && (confirms || unconfirmed.front() == files.front())) {
      throw Error(
          std::format("the hub answered 404 for {}, but did not say that the model lacks it. Try again",
                      unconfirmed.front()));
    }
    if (!unconfirmed.empty()) {
      store(unconfirmed_mark(), "");
    } else if (file_status(unconfirmed_mark())) {
      remove_file(unconfirmed_mark());
    }
    for (const std::string& file : files) {
      if (fetched.contains(file)) store(folder() + "/" + file, fetched.at(file));
    }
  }

 private:
  // Returns false for a 404 that is not the hub's word on the file. A proxy or the storage may send one.
  bool download(const std::string& file, std::map<std::string, std::string>& fetched) const {
    HttpResponse response = request(commit_, file, false);
    if (response.status != 404) {
      check_found(response, file);
      fetched[file] = std::move(response.body);
      return true;
    }
    if (response.headers["x-error-code"] != "EntryNotFound") return false;
    if (file == tokenizer_file()) check_found(response, file);
    store(absence_mark(file), "");
    return true;
  }

  bool is_known_absent(const std::string& file) const {
    return is_commit(commit_) && file_status(absence_mark(file));
  }

  static void check_found(const HttpResponse& response, const std::string& file) {
    if (response.status == 200) return;
    if (is_passing_failure(response))
      throw Error(std::format("the hub kept answering {} for {}. Try again later", response.status, file));
    throw Error(std::format("the hub answered {} for {}. Check the name; a gated model needs HF_TOKEN",
                            response.status, file));
  }

  // Asks which tokenizer file the model has, and pins the commit if none is pinned. Files are then fetched by
  // commit, so that they belong together.
  void find_tokenizer() {
    const std::string revision = is_commit(commit_) ? commit_ : "main";
    std::vector<std::string> absent;
    for (const char* file : kTokenizerFiles) {
      HttpResponse response = request(revision, file, true);
      if (response.status == 404 && response.headers["x-error-code"] == "EntryNotFound") {
        absent.emplace_back(file);
        continue;
      }
      check_found(response, file);
      if (revision != commit_) pin_commit(response.headers["x-repo-commit"]);
      for (const std::string& lacking : absent) store(absence_mark(lacking), "");
      if (file_status(absence_mark(file))) remove_file(absence_mark(file));
      return;
    }
    throw Error(
        "the hub answered 404 for tokenizer.json, tekken.json and tiktoken.model, so the model has none of "
        "them. "
        "Write a tokenizer.json with AutoTokenizer's save_pretrained(), and give its folder");
  }

  void pin_commit(const std::string& commit) {
    if (!is_commit(commit))
      throw Error("the answer names no commit, so it is not from a hub. Check HF_ENDPOINT");
    commit_ = commit;
    store(root_ + "/refs/main", commit_);
  }

  std::string absence_mark(const std::string& file) const {
    return root_ + "/.no_exist/" + commit_ + "/" + file;
  }

  std::string unconfirmed_mark() const { return root_ + "/.dcp_unconfirmed/" + commit_; }

  HttpResponse request(const std::string& revision, const std::string& file, bool headers_only) const {
    const std::string endpoint = boost::trim_right_copy_if(setting({"HF_ENDPOINT"}, "https://huggingface.co"),
                                                           [](char c) { return c == '/'; });
    return http_fetch_with_retries(
        {.url = std::format("{}/{}/resolve/{}/{}", endpoint, name_, revision, file),
         .headers_only = headers_only,
         .bearer_token = access_token(),
         .ca_file = setting({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
         .stall_seconds =
             std::max(1L, std::strtol(setting({"HF_HUB_DOWNLOAD_TIMEOUT"}, "10").c_str(), nullptr, 10))});
  }

  std::string name_;
  std::string root_;
  std::string commit_;
};

}  // namespace

bool is_hub_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos &&
         std::ranges::count(name, '/') <= 1 && !name.contains("..") && name[0] != '.' && name[0] != '/' &&
         name.back() != '/' && !boost::iends_with(name, ".json") && !boost::iends_with(name, ".model");
}

std::string hub_folder(const std::string& name) {
  CachedModel model(name);
  const bool is_cached = model.is_complete();
  try {
    if (is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})) {
      if (model.has(model.tokenizer_file())) return model.folder();
      throw Error("HF_HUB_OFFLINE forbids downloading it");
    }
    if (!is_cached || model.needs_recheck()) model.fetch();
    return model.folder();
  } catch (const Error& error) {
    if (is_cached) return model.folder();  // A compute node may reach no hub.
    throw Error(std::format("{}: no such file, folder or cached hub model, and {}", name, error.what()));
  }
}

std::string resolve_hub_name(const std::string& model) {
  return is_hub_name(model) && !file_status(model) ? hub_folder(model) : model;
}

}  // namespace dcp
