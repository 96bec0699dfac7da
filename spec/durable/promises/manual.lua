local holds = (...).holds

local page = require "spec.support.command".read "docs/durable.md"
local statements = {}
for statement in page:gmatch "```sql\n(.-)```" do statements[#statements + 1] = ("%q"):format(statement) end
local example = page:match "```lua\n(.-)```":gsub('"jobs.db"', "WHERE")

it("runs its handler for each of its jobs, and for its SQL statement", holds(("local EXAMPLE, INSERT = %q, %q"):format(
  example, page:match "```sql\n(.-)```") .. [[
  assert(host(EXAMPLE .. "sched.shutdown()").ok)
  local queue = sched.queue(WHERE)
  sql("UPDATE sched_jobs SET due = 1000000 * id;" .. INSERT)
  local result = host(EXAMPLE:gsub("\nqueue:after.*", "") .. [=[
    repeat sched.sleep(0.005) local stats = queue:stats() until stats.pending + stats.running == 1
    sched.shutdown()]=])
  local lines = {}
  for line in result.stdout:gmatch "[^\n]+" do lines[#lines + 1] = line end
  table.sort(lines)
  same(lines, { "cart\t7\tattempt\t1", "cart\t7\tattempt\t1", "cart\tall\tattempt\t1" })
  same(counts(queue), "1 0 0")
]]))

it("has a statement for each if_exists, which does as it says with a job in any state", holds(
  ("local _, ALL_COLUMNS, KEEP, REPLACE, MORE = %s "):format(table.concat(statements, ", ")) .. [[
  assert(not MORE, "the manual has a statement that is not tested")
  local queue, seen, during = sched.queue(WHERE), {}, nil
  local function enqueue(data) return queue:after(data == "waits" and "1h" or 0, "remind", data, { key = "cart:7" }) end
  queue:handle("remind", function(data, job)
    seen[#seen + 1] = data.cart or data
    if data == "dies" then job:fail() end
    if data == "runs" then sql(during); queue:stats(); seen[#seen + 1] = "ended" end
  end, { keep = "1h", concurrency = 2, on = "home" })
  local function check(statement, data, expected)
    seen, during = {}, statement
    local id = enqueue(data)
    if data ~= "waits" then eventually(function() return seen[1] and counts(queue):find "^0 0" end) end
    if data ~= "runs" then sql(statement) end
    eventually(function() return #seen == #expected and (not seen[1] or counts(queue):find "^0 0") end)
    same(seen, expected)
    return id
  end
  for _, statement in ipairs { KEEP, REPLACE } do
    check(statement, "dies", { "dies", 7 })
    check(statement, "works", { "works", 7 })
  end
  check(KEEP, "runs", { "runs", "ended" })
  check(REPLACE, "runs", { "runs", "ended", 7 })
  check(KEEP:gsub("DO NOTHING", "DO UPDATE SET data = excluded.data"), "runs", { "runs", "ended", 7 })
  same(check(KEEP, "waits", {}), queue:get("cart:7").id)
  same(queue:get(check(REPLACE, "waits", { 7 })), nil)

  local recurring = queue:every_rate("1h", "remind", "recurs", { key = "cart:7" })
  sql(REPLACE .. ALL_COLUMNS)
  same({ queue:get(recurring).data, queue:list("pending")[1].serial }, { "recurs", "customer:3" })
  sched.shutdown()
]]))
