-- Draws the performance page's chart from what the benchmark printed:
--   make -s bench | tee bench.txt; lua5.4 spec/bench/chart.lua < bench.txt > docs/speed.svg
local SHOWN <const> = { churn = true, burst = true, periodic = true, memory = true }
local WHO <const> = { ["sched, C API"] = "C", ["sched, Lua API"] = "Lua", ["sched, under lua5.4"] = "lua5.4" }
local LEFT <const>, WIDTH <const>, TOP <const>, ROW <const>, DOUBLINGS <const> = 290, 400, 46, 24, 5

local bars, workload = {}, nil
for line in io.lines() do
  workload = line:match "^([%w_]+)$" or workload
  local verdict, who, rival, ratio, bound, target =
    line:match "^  (m%a+) +(.-): [%w_]+ / (.-) = ([%d.]+) %(at (%a+) ([%d.]+)%)"
  if verdict and SHOWN[workload] then
    local power = bound == "least" and 1 or -1
    bars[#bars + 1] = {
      label = ("%s, %s, against %s"):format(workload, WHO[who], (rival:gsub("stpe", "JDK executor"))),
      met = verdict == "met", ratio = ratio ^ power, target = target ^ power,
    }
  end
end

-- The scale runs from a half, by doublings.
local function x_of(ratio) return LEFT + WIDTH * (math.log(ratio, 2) + 1) / DOUBLINGS end

local function draw(format, ...) print(format:format(...)) end

local bottom = TOP + #bars * ROW
draw('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">',
  LEFT + WIDTH + 30, bottom + 30)
draw('<rect width="100%%" height="100%%" fill="#fff"/>')
draw('<text x="12" y="24" font-weight="bold">%s</text>',
  "Times as fast, or as small. A tick is the target, and orange misses it.")
for doubling = -1, DOUBLINGS - 1 do
  local x = x_of(2 ^ doubling)
  draw('<path d="M%.0f %dV%d" stroke="%s"/>', x, TOP - 6, bottom, doubling == 0 and "#555" or "#ddd")
  draw('<text x="%.0f" y="%d" text-anchor="middle" fill="#555">%g×</text>', x, bottom + 18, 2 ^ doubling)
end
for i, bar in ipairs(bars) do
  local y, from, to = TOP + (i - 1) * ROW, x_of(1), x_of(bar.ratio)
  draw('<text x="12" y="%d">%s</text>', y + 13, bar.label)
  draw('<rect x="%.0f" y="%d" width="%.0f" height="16" fill="%s"/>',
    math.min(from, to), y, math.abs(to - from), bar.met and "#2f6fba" or "#d9822b")
  draw('<path d="M%.0f %dv20" stroke="#111" stroke-width="2"/>', x_of(bar.target), y - 2)
  draw('<text x="%.0f" y="%d">%.2f</text>', math.max(to, x_of(bar.target)) + 7, y + 13, bar.ratio)
end
draw "</svg>"
