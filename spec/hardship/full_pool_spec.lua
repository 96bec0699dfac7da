local script = require "spec.support.script"
local support = require "spec.executor.support"

describe("jobs that start over a second late behind a full pool", function()
  it("get one warning between them", function()
    local log = script.passes [[
      sched.configure { workers = 1, on = "worker" }
      local store = sched.shared "store"
      sched.submit(function()
        store:set("busy", true)
        repeat until sched.now() > (store:get "until" or math.huge)
      end)
      eventually(function() return store:get "busy" end)
      for _ = 1, 3 do sched.submit(function() end, { name = "late" }) end
      store:set("until", sched.now() + 1.1)
      sched.run()
    ]].stderr
    assert.matches('warning: task "late" started [%d.]+ s late because every worker was busy', log)
    assert.matches("raise `workers` (now 1)", log, 1, true)
    assert.equal(1, support.count(log, "every worker was busy"))
  end)
end)
