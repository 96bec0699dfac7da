local script = require "spec.support.script"

describe("a periodic job whose lent run is in progress when the script parks", function()
  it("leaves when that run ends, with the jobs that it held back", script.holds [[
    local flags, state = sched.shared "flags", { writes = 0 }
    local reader = sched.every_delay(0, "1ms", function()
      flags:set("began", sched.worker() or "home")
      repeat until flags:get "parked"
      flags:set("read", state.writes)
    end)
    eventually(function() return flags:get "began" end)
    assert(flags:get "began" ~= "home")
    sched.every_delay(0, "1ms", function()
      state.writes = state.writes + 1
      flags:set("parked", true)
      if sched.worker() and flags:get "read" > 0 then sched.shutdown() end
    end)
    assert(sched.run())
    assert(reader:info().placement == "pinned" and state.writes >= flags:get "read")
  ]])
end)
