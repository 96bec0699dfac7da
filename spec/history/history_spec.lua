-- One set of promises, kept by each store.
local stores = require "spec.durable.stores"
local new_state = require "spec.history.state"

-- The last of SQLite's parts test nothing that depends on the store, so once is enough for them.
local PARTS <const> = {
  sqlite = { "recording", "failing", "format", "sqlite", "restarting", "command" },
  postgres = { "recording", "failing", "format", "postgres" },
}

for _, kind in ipairs { "sqlite", "postgres" } do
  describe("a state on " .. kind, function()
    local store
    lazy_setup(function() store = stores[kind]() end)
    lazy_teardown(function() store.close() end)

    --- A body for `it`, which is given a fresh state.
    local function with_state(body)
      return function()
        local state <close> = new_state(store)
        body(state)
      end
    end

    for _, part in ipairs(PARTS[kind]) do
      describe("(" .. part .. ")", function()
        assert(loadfile(("spec/history/promises/%s.lua"):format(part), "t", _ENV))(with_state, kind)
      end)
    end
  end)
end
