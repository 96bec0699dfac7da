local prints = require("spec.command.drill").prints

for _, batch in ipairs { "all", "any" } do
  describe("while a job at home waits in sched." .. batch, function()
    local WAITING <const> = ([[
      local count = 0
      sched.submit(function()
        sched.%s { function() S:incr "waiting" await "go" count = count + 1 end }
        print("counted", count)
        S:incr "finished"
      end, { on = "home" })
      await "waiting"
    ]]):format(batch)

    it("other jobs are placed", function()
      prints("counted\t11\n", { WAITING .. [[
        sched.submit(function() count = count + 10 S:incr "go" end)
        sched.run()]] })
    end)

    it("SIGTERM lets it finish", function()
      prints("counted\t1\n", { WAITING .. [[
        sched.submit(function()
          signal "TERM"
          while sched.state() == "running" do sched.sleep "1ms" end
          S:incr "go"
          await "finished"
          return count
        end)
        sched.sleep "1h"]] })
    end)

    it("SIGHUP lets it finish", function()
      prints("counted\t1\n", { WAITING .. [[soon(reload) sched.sleep "1h"]],
        [[soon(function() S:incr "go" await "finished" end)]] })
    end)
  end)
end
