-- Tables of cases, from the folder that SCHED_CRON_CASES names. Each is tab-separated, with a
-- header: next.tsv has source, expression, zone, after and the expected times, and invalid.tsv has
-- source, expression and why.
local sched = require "sched"

local FOLDER <const> = os.getenv "SCHED_CRON_CASES"
local case = FOLDER and it or pending

local function each_row(name, check)
  local lines, count, failures = io.lines(FOLDER .. "/" .. name), 0, {}
  lines()
  for line in lines do
    local cells = {}
    for cell in (line .. "\t"):gmatch "(.-)\t" do cells[#cells + 1] = cell end
    local passed, failure = pcall(check, line, table.unpack(cells, 2))
    if not passed then failures[#failures + 1] = tostring(failure) end
    count = count + 1
  end
  assert.is_true(count > 0)
  assert(#failures == 0, table.concat(failures, "\n"))
end

describe("the cron cases in SCHED_CRON_CASES", function()
  case("fire at the expected times", function()
    each_row("next.tsv", function(line, expression, zone, after, expected)
      local pool, starts = sched.new { clock = "virtual" }, {}
      pool.set_time(tonumber(after))
      local task <close> = pool.cron(expression, function()
        starts[#starts + 1] = ("%d"):format(pool.time())
      end, { tz = zone })
      pool.advance(tonumber(expected:match "[^,]+$") - tonumber(after))
      assert.equal(expected, table.concat(starts, ","), line)
      assert.equal("pending", task:state())
    end)
  end)

  case("are refused by the name of the field", function()
    local pool = sched.new { clock = "virtual" }
    each_row("invalid.tsv", function(line, expression, why)
      local accepted, message = pcall(pool.cron, expression, print)
      assert.is_false(accepted, line)
      local field = why:match "^(%S+):"
      local words = field and ("bad %s "):format(field)
        or why:match "fields" or why:match "macro" or why:match "day%-of%-month"
      assert.is_not_nil(message:find(words, 1, true), line .. ": " .. message)
    end)
  end)
end)
