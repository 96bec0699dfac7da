local script = require "spec.support.script"

describe("the C queue #slow", function()
  it("works on PostgreSQL as on SQLite", function()
    local server <close> = require "spec.durable.stores".postgres()
    local databases = {}
    for i = 1, 5 do databases[i] = ("%q"):format(server.fresh()) end
    script.holds(([[
      local result = sched.exec { arg[-1]:match "(.*)/" .. "/core/api_queue_test", %s }
      assert(result.ok, result.stderr)
    ]]):format(table.concat(databases, ", ")))()
  end)
end)
