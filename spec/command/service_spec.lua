local command = require "spec.support.command"
local unix = require "socket.unix"

describe("a service manager", function()
  it("hears when the command is ready, reloading and stopping, and no child can speak for it", function()
    local path, manager = os.tmpname(), assert(unix.dgram())
    os.remove(path)
    assert(manager:bind(path))
    finally(function() manager:close() os.remove(path) end)

    local result = command.run(([[
      os.exit(os.execute(("NOTIFY_SOCKET=%s %%q inner.lua"):format(arg[-1])))]]):format(path), {
      files = { ["inner.lua"] = command.SIGNAL .. [[
        local store = sched.shared "loads"
        local loads = store:incr "count"
        if loads == 2 then signal "HUP" error "broken" end
        sched.every_rate("1h", print)
        sched.submit(function()
          os.execute "echo ${NOTIFY_SOCKET-unset}"
          signal(loads == 1 and "HUP" or "TERM")
        end, { name = "step " .. loads, on = "home" })
      ]] },
    })
    assert.same({ 0, "unset\nunset\n" }, { result.status, result.stdout }, result.stderr)

    local heard = {}
    manager:settimeout(0)
    for message in function() return manager:receive() end do
      heard[#heard + 1] = message:gsub("USEC=%d+$", "USEC=n")
    end
    assert.same({
      "READY=1\nSTATUS=Running",
      "RELOADING=1\nMONOTONIC_USEC=n", "READY=1\nSTATUS=The last reload failed; see the log",
      "RELOADING=1\nMONOTONIC_USEC=n", "READY=1\nSTATUS=Running",
      "STOPPING=1",
    }, heard)
  end)
end)

describe("losing the terminal #linux", function()
  it("stops the command cleanly, and does not reload it", function()
    local result = command.run([[
      os.execute(("SCHED=%q sh hang_up.sh"):format(arg[-1]))]], { files = {
      ["hang_up.sh"] = [[
        script -qec 'exec "$SCHED" inner.lua' /dev/null >/dev/null &
        until [ -s notes ]; do sleep 0.02; done
        kill -KILL $!
        until [ "$(wc -l < notes)" -gt 1 ]; do sleep 0.02; done
        cat notes]],
      ["inner.lua"] = command.SIGNAL .. [[
        local function note(text) io.open("notes", "a"):write(text, "\n"):close() end
        sched.every_rate("1h", print)
        sched.submit(function() note "loaded" end, { name = tostring(math.random()), on = "home" })
        sched.run()
        note "stopped"]],
    } })
    assert.equal("loaded\nstopped\n", result.stdout)
  end)
end)
