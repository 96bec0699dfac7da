local command = require "spec.support.command"

local SEED <const> = os.getenv "DIFFERENTIAL_SEED" or 1
local COUNT <const> = tonumber(os.getenv "DIFFERENTIAL_COUNT" or 300)

-- The driver has a hang guard for each script.
local function compare(count, mode)
  local pipe = assert(io.popen(("lua5.4 spec/placement/differential/main.lua %s %d %s 2>&1")
    :format(command.quote(tostring(SEED)), count, mode)))
  local output = pipe:read "a"
  assert(pipe:close(), output)
  return output
end

describe("generated scripts", function()
  it("do not depend on the order of their jobs", function()
    compare(math.min(COUNT, 50), "shuffled")
  end)

  it("give the same results wherever their jobs run, and no error", function()
    local output = compare(COUNT, "placed")
    if os.getenv "DIFFERENTIAL_COUNT" then io.write(output) end
    -- Keeping everything at home would agree too.
    assert(COUNT < 100 or tonumber(output:match "(%d+)%% of") >= 40, output)
  end)
end)
