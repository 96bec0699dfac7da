local with_state = ...

it("goes on after its connection is cut", with_state(function(state)
  state:run [[
    local task = sched.every_rate(0, "1h", nothing, { name = "hourly" })
    recorded(1)
    local holder = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 'sched_runs'::regclass"
    local first = sql(holder)
    sql(("SELECT pg_terminate_backend(%d)"):format(first))
    stored(("SELECT count(*) FROM (%s) AS held WHERE pid <> %d"):format(holder, first), 1)
    task:trigger()
    recorded(2)
    sched.shutdown()
  ]]
end))

it("stops if another host has taken the state while its connection was cut #slow", with_state(function(state)
  local result = state:run([[
    sched.every_rate(0, "1h", nothing, { name = "hourly" })
    recorded(1)
    OTHER = io.popen(CLIENT .. " >/dev/null", "w")
    OTHER:write("SELECT pg_advisory_lock(classid::int, objid::int) FROM pg_locks WHERE locktype = 'advisory'",
      " AND objid = 'sched_runs'::regclass;\n"):flush()
    local locks = " FROM pg_locks WHERE locktype = 'advisory' AND objid = 'sched_runs'::regclass"
    stored("SELECT count(*)" .. locks, 2)
    sql("SELECT pg_terminate_backend(pid)" .. locks .. " AND granted")
  ]], { status = 1 })
  assert.matches("so this host stops: another host is using it", result.stderr)
end))

it("does not take its own earlier connection for another host #slow", with_state(function(state)
  -- The relay drops the host's end of the connection that has the lock: first before the answer that grants the lock,
  -- and again when there is a file "cut". The file "notice" makes it drop the server's end too.
  state:write("relay.lua", [[
    local socket, unix = require "socket", require "socket.unix"
    local listener, peers = unix.stream(), {}
    local holder, orphan
    assert(listener:bind ".s.PGSQL.5432" and listener:listen())
    local function hang_up(one) peers[one] = nil; one:close() end
    local function cut() hang_up(peers[holder]); peers[holder], orphan = nil, holder end
    while true do
      local all = { listener }
      for each in pairs(peers) do all[#all + 1] = each end
      for _, ready in ipairs(socket.select(all, nil, 0.01)) do
        if ready == listener then
          local host, server = listener:accept(), unix.stream()
          assert(server:connect(... .. "/.s.PGSQL.5432"))
          peers[host], peers[server] = server, host
          host:settimeout(0); server:settimeout(0)
        elseif peers[ready] then
          local data, problem, part = ready:receive(1 << 16)
          if ready == holder and not orphan and (data or part):find "SELECT 1\0" then
            cut()
          else
            peers[ready]:send(data or part)
          end
          if problem == "closed" then hang_up(peers[ready]); hang_up(ready) end
          if (data or part):find "SELECT pg_try_advisory_lock" then holder = peers[ready] end
        end
      end
      if os.remove "cut" then cut() end
      if os.remove "notice" then orphan:close() end
    end
  ]])
  local hosts, here, direct = require "spec.status.host", state.folder.path, state.where
  local relay, pid = hosts.spawn(("cd '%s' && exec lua5.4 relay.lua '%s'"):format(here, direct:match "host=([^&]+)"))
  finally(function()
    os.execute("kill -KILL " .. pid)
    relay:close()
  end)
  hosts.eventually(function() return hosts.exists(here .. "/.s.PGSQL.5432") end)
  state.where = direct:gsub("host=[^&]+", function() return "host=" .. here end)
  state:run [[
    local task = sched.every_rate(0, "1h", nothing, { name = "hourly" })
    logged "this host's earlier connection"
    sh "touch notice"
    recorded(1)
    sh "touch cut"
    eventually(function() return io.open "stderr":read "a":find "cannot write the state[^\n]*earlier connection" end)
    sh "touch notice"
    task:trigger()
    recorded(2)
    sched.shutdown()
  ]]
end))

it("starts while the server is down, and makes up the missed run when it is up #slow", with_state(function(state)
  local NIGHTLY <const> = "sched.cron('0 3 * * *', nothing, { name = 'nightly' }) "
  state:run(NIGHTLY .. "sched.shutdown()")
  state:sql "UPDATE sched_tasks SET due = due - 172800000000"
  assert(os.execute(state.store.control .. " stop -m fast"))
  local result = state:run(NIGHTLY .. [[
    sched.submit(nothing, { name = "meanwhile" }):get()
    sh(CONTROL .. " start")
    recorded(2)
    sched.shutdown()
  ]])
  assert.matches("cannot read the state", result.stderr)
  assert.same({ "meanwhile", "nightly" }, state:list "task")
end))

it("has one host behind a pooler, and another straight after a crash #slow", with_state(function(state)
  local server = state.where:match "host=([^&]+)"
  local here = state.folder.path
  state:sql "CREATE DATABASE pooled"
  state:write("users", '"sched" ""\n')
  state:write("ini", table.concat({ "[databases]", "pooled = host=" .. server, "[pgbouncer]", "pool_mode = transaction",
    "listen_port = 5432", "auth_type = trust", "auth_file = users", "unix_socket_dir = " .. here, "" }, "\n"))
  local hosts = require "spec.status.host"
  local pooler, pid = hosts.spawn(("cd '%s' && chmod 777 . && exec /usr/sbin/pgbouncer -q %s ini")
    :format(here, "$(test $(id -u) = 0 && echo -u nobody)"))
  finally(function()
    os.execute("kill -KILL " .. pid)
    pooler:close()
  end)
  hosts.eventually(function() return hosts.exists(here .. "/.s.PGSQL.5432") end)
  state.where = "postgresql://sched@/pooled?port=5432&host=" .. here
  state:crash [[
    sched.submit(function() sched.sleep(100) end, { name = "long" })
    assert(sched.exec { SCHED, "--state", WHERE, "-e", "" }.stderr:find "another host is using it")
    assert(sched.exec { SCHED, "--state", WHERE, "history" }.stdout:find "running")
    stored("SELECT count(*) FROM pg_stat_activity JOIN pg_locks USING (pid) " ..
      "WHERE locktype = 'advisory' AND backend_xmin IS NULL AND datname = 'pooled'", 1)
    crash()
  ]]
  state:run "sched.submit(nothing, { name = 'next' })"
  assert.same({ "long crashed", "next succeeded" }, state:list "task outcome")
end))
