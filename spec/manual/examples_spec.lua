local command = require "spec.support.command"

local EXPECTED <const> = {
  health_check = { "the service is down\n5 failures in a row %(placement: pinned%)" },
  log_tailer = {
    "6 served, 3 failed\napplication %(placement: home%)",
    "tailer %(placement: pinned%)\nreporter %(placement: pinned%)",
  },
  cache_refresher = { "100 USD is 90 EUR", "100 USD is 80 GBP", "3 refreshes %(placement: any%)" },
  parallel_map = { "^25 168 1229 9592 %(placement: any%)" },
  pipeline = { "^669 primes, and 4096 has 12 factors %(placement: any%)" },
  debounce = { "hello %(placement: pinned%)" },
  demo = { "half a second has passed", "5 ticks, and 78498 primes below a million" },
}

describe("the example", function()
  for name, patterns in pairs(EXPECTED) do
    it(name .. " does its work, on workers where it can", function()
      local result = command.raw { "docs/examples/" .. name .. ".lua" }
      assert.equal(0, result.status, result.stderr)
      for _, pattern in ipairs(patterns) do assert.matches(pattern, result.stdout) end
    end)
  end
end)
