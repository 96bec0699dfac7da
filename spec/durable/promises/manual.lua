local holds = (...).holds

local page = require "spec.support.command".read "docs/durable.md"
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
