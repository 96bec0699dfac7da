local command = require "spec.support.command"

local SEED <const> = os.getenv "DIFFERENTIAL_SEED" or 1
local COUNT <const> = tonumber(os.getenv "DIFFERENTIAL_COUNT" or 300)
local BATCH <const> = 1000 -- well within the hang guard

describe("generated scripts", function()
  it("give the same results wherever their jobs run, or an error that names the table", function()
    for done = 0, COUNT - 1, BATCH do
      local count = math.min(BATCH, COUNT - done)
      local result = command.run(command.read "spec/placement/differential.lua", {
        lua = true,
        args = { SEED + done, count },
        files = { ["generator.lua"] = command.read "spec/placement/generator.lua" },
      })
      assert(result.status == 0, result.stdout .. result.stderr:sub(-2000))
      if os.getenv "DIFFERENTIAL_COUNT" then io.write(result.stdout) end
      -- Keeping everything at home would agree too.
      local on_workers = tonumber(result.stdout:match "(%d+)%% of")
      assert(count < 100 or on_workers >= 40, result.stdout)
    end
  end)
end)
