#include "plan/timeline_svg.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>

namespace dcp::tools {
namespace {

constexpr double kPictureWidth = 900;
constexpr double kLeft = 62;
constexpr double kRight = 20;
constexpr double kHeading = 40;
constexpr double kPanelHeight = 192;
constexpr double kLegend = 64;
constexpr double kNarrowestSample = 2.5;  // Narrower ones get no dividing line.

constexpr std::array kBlues = {"#a5d3ee", "#74b7e2", "#4a98d1", "#2f78b9", "#245a9b", "#1c3f78"};
constexpr const char* kForward = kBlues[1];
constexpr const char* kBackward = kBlues[4];
constexpr const char* kWaiting = "#e9e7e2";
constexpr const char* kExposed = "#f0a03c";

class Drawing {
 public:
  Drawing(std::span<const Timeline> timelines, std::span<const std::int32_t> lengths) : lengths_(lengths) {
    for (const Timeline& timeline : timelines) {
      has_pipeline_ = timeline.options.pipeline.stages > 1;
      longest_ = std::max(longest_, estimate(timeline.plan, lengths, timeline.options).step_time);
      for (const std::vector<PlanGroup>& groups : timeline.plan.microbatches) {
        for (const PlanGroup& group : groups) colours_[group.cp_size] = nullptr;
      }
    }
    // Larger groups are darker.
    std::size_t place = 0;
    for (auto& [size, colour] : colours_) {
      colour = kBlues[colours_.size() == 1 ? 2 : place++ * (kBlues.size() - 1) / (colours_.size() - 1)];
    }

    const double bottom = static_cast<double>(timelines.size()) * (kHeading + kPanelHeight);
    write(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
          R"(font-family="Helvetica,Arial,sans-serif" font-size="12" fill="#333">)"
          "\n<title>Each rank's estimated work in one training step</title>\n",
          kPictureWidth, bottom + kLegend);
    rectangle(0, 0, kPictureWidth, bottom + kLegend, "#fff");
    double top = kHeading;
    for (const Timeline& timeline : timelines) {
      draw_panel(timeline, top);
      top += kHeading + kPanelHeight;
    }
    draw_axis(bottom);
    draw_legend(bottom + kLegend - 14);
    write("</svg>\n");
  }

  const std::string& svg() const { return svg_; }

 private:
  template <typename... Arguments>
  void write(std::format_string<Arguments...> format, Arguments&&... arguments) {
    std::format_to(std::back_inserter(svg_), format, std::forward<Arguments>(arguments)...);
  }
  void rectangle(double x, double y, double width, double height, const char* colour) {
    write(R"(<path d="M{:.1f} {:.2f}h{:.1f}v{:.2f}H{:.1f}" fill="{}"/>)"
          "\n",
          x, y, width, height, x, colour);
  }
  void text(double x, double y, const char* anchor, const std::string& markup) {
    write(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
          "\n",
          x, y, anchor, markup);
  }
  double pixels(double time) const { return time / longest_ * (kPictureWidth - kLeft - kRight); }

  void draw_panel(const Timeline& timeline, double top) {
    const PackingOptions& options = timeline.options;
    const PlanEstimate expected = estimate(timeline.plan, lengths_, options);
    text(kLeft, top - 9, "start",
         std::format(R"(<tspan font-size="14" font-weight="bold">{}</tspan><tspan dx="12">{} micro-batches, )"
                     "estimated efficiency {:.1f}%</tspan>",
                     name_of(options.scheduler), timeline.plan.microbatches.size(),
                     100 * expected.efficiency()));
    const int rows = has_pipeline_ ? options.pipeline.stages : options.ranks();
    text(kLeft - 6, top + 10, "end", has_pipeline_ ? "stage 0" : "rank 0");
    if (rows > 1) text(kLeft - 6, top + kPanelHeight, "end", std::to_string(rows - 1));
    rectangle(kLeft, top, pixels(expected.step_time), kPanelHeight, kWaiting);
    if (has_pipeline_) {
      draw_stages(timeline, top);
    } else {
      draw_ranks(timeline, top);
    }
    if (expected.step_time < 0.8 * longest_) {
      text(kLeft + pixels(expected.step_time) + 12, top + kPanelHeight / 2 + 4, "start",
           std::format("an estimated {:.0f}% of the time", 100 * expected.step_time / longest_));
    }
  }

  void draw_stages(const Timeline& timeline, double top) {
    const double row = kPanelHeight / timeline.options.pipeline.stages;
    for (const PipelinePass& pass : simulate_pipeline(timeline.plan, timeline.options)) {
      const double width = pixels(pass.end - pass.start);
      rectangle(kLeft + pixels(pass.start), top + row * pass.stage, width - std::min(0.5, width / 8),
                row - std::min(0.8, row / 8), pass.is_backward ? kBackward : kForward);
    }
  }

  void draw_ranks(const Timeline& timeline, double top) {
    const PackingOptions& options = timeline.options;
    const double row = kPanelHeight / options.ranks();
    double left = kLeft;
    for (const std::vector<PlanGroup>& groups : timeline.plan.microbatches) {
      double slowest = 0;
      for (const PlanGroup& group : groups) {
        const double height = row * group.cp_size;
        draw_group(group, options.cost, left, top + row * group.first_rank,
                   height - std::min(0.8, height / 8));
        slowest = std::max(slowest, group_time(group, options.cost));
      }
      left += pixels(slowest + options.cost.microbatch_overhead);
      write(R"(<path d="M{:.1f} {}v{}" stroke="#333"/>)"
            "\n",
            left - 0.5, top - 2, kPanelHeight + 4);
    }
  }

  void draw_group(const PlanGroup& group, const CostModel& cost, double left, double top, double height) {
    std::string dividers;
    double right = left;
    double last_divider = left;
    for (const std::int32_t sample : group.samples) {
      const double width = pixels(cost.work(lengths_[sample]) / group.cp_size);
      if (std::min(right - last_divider, width) >= kNarrowestSample) {
        dividers += std::format("M{:.1f} {:.1f}v{:.1f}", right, top, height);
        last_divider = right;
      }
      right += width;
    }
    rectangle(left, top, right - left, height, colours_.at(group.cp_size));
    const double exposed = left + pixels(group_time(group, cost)) - right;
    if (exposed >= 0.3) rectangle(right, top, exposed, height, kExposed);
    if (!dividers.empty())
      write(R"(<path d="{}" stroke="#fff" stroke-width=".5"/>)"
            "\n",
            dividers);
  }

  void draw_axis(double y) {
    for (int percent = 0; percent <= 100; percent += 25) {
      const double x = kLeft + pixels(longest_ * percent / 100);
      write(R"(<path d="M{:.1f} {}v4" stroke="#333"/>)"
            "\n",
            x, y + 4);
      text(x, y + 21, "middle", std::format("{}%", percent));
    }
    text(kLeft - 16, y + 21, "end", "time");
  }

  void draw_legend(double y) {
    double x = kLeft;
    const auto entry = [&](const char* colour, const std::string& label) {
      rectangle(x, y - 10, 12, 12, colour);
      text(x + 16, y, "start", label);
      x += 24 + 7 * static_cast<double>(label.size());
    };
    if (has_pipeline_) {
      entry(kForward, "Forward");
      entry(kBackward, "Backward");
    } else {
      text(x, y, "start", "Work in a group of");
      x += 120;
      for (const auto& [size, colour] : colours_) entry(colour, std::to_string(size));
      x += 20;
      entry(kExposed, "Exchange, padding");
    }
    entry(kWaiting, "Waiting");
  }

  std::span<const std::int32_t> lengths_;
  bool has_pipeline_ = false;
  double longest_ = 0;
  std::map<int, const char*> colours_;
  std::string svg_;
};

}  // namespace

std::string draw_timelines(std::span<const Timeline> timelines, std::span<const std::int32_t> lengths) {
  return Drawing(timelines, lengths).svg();
}

}  // namespace dcp::tools
