-- The programs that people point at a host.
local cjson = require "cjson"
local command = require "spec.support.command"
local hosts = require "spec.status.host"
local http = require "socket.http"
local socket = require "socket"

local quote, write = command.quote, command.write

local NAME <const> = [[<img src=x onerror="document.title='owned'">&amp; \ ]]
local ERROR <const> = "</script><b id=injected>no disk</b>"

local JOBS <const> = ([[
  sched.every_rate(0, "1h", function() error(%q, 0) end, { name = %q })
  sched.every_rate(0, "1h", function() end, { name = "line\nbreak \255\0" })
  sched.cron("0 3 * * *", function() end, { name = "backup", tz = "UTC" }):pause()
  sched.submit(function() block() end, { name = "stuck", on = "worker" })
  sched.queue "jobs.db":after("1h", "remind", {})
]]):format(ERROR, NAME)

local function start()
  local host = hosts.start(JOBS)
  host:await(function(status)
    return status.counts.runs == 2 and status.counts.running == 1 and status.queues[1].pending == 1
  end)
  return host
end

describe("Prometheus #slow", function()
  it("finds no fault in the metrics", function()
    local host <close> = start()
    local path = host.folder.path .. "/metrics"
    write(path, host:get "/metrics")
    assert.equal("status 0", hosts.output_of(("promtool check metrics <%s 2>&1; echo status $?"):format(quote(path))))
  end)

  it("scrapes them", function()
    local host <close> = start()
    local folder = host.folder.path
    write(folder .. "/prometheus.yml", cjson.encode { scrape_configs = { {
      job_name = "sched", scrape_interval = "1s", static_configs = { { targets = { "127.0.0.1:" .. host.port } } },
    } } })
    local log, pid = hosts.spawn(("cd %s && exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data %s")
      :format(quote(folder), "--web.listen-address=127.0.0.1:0 2>&1"))
    local _ <close> = setmetatable({}, { __close = function()
      os.execute("kill -KILL " .. pid)
      log:close()
    end })
    local address
    repeat address = assert(log:read "l"):match 'msg="Listening on" address=(%S+)' until address

    local series = hosts.eventually(function()
      local body, status = http.request(("http://%s/api/v1/query?query=sched_task_failures_total==1"):format(address))
      return status == 200 and cjson.decode(body).data.result[1]
    end)
    assert.same({ NAME, "sched" }, { series.metric.task, series.metric.job })
  end)
end)

describe("the status page in Chromium #slow", function()
  -- The document after three seconds of the page's time, and what the browser logged.
  local function load(url, meanwhile)
    local profile <close> = command.temporary_folder()
    local browser <close> = hosts.spawn(table.concat({
      "exec chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync",
      "--disable-background-networking --disable-component-update --enable-logging=stderr",
      "$(test $(id -u) = 0 && echo --no-sandbox)", "--user-data-dir=" .. quote(profile.path),
      "--virtual-time-budget=3000 --dump-dom", url, "2>" .. quote(profile.path .. "/log"),
    }, " "))
    if meanwhile then meanwhile() end
    local document = browser:read "a":gsub("<script.-</script>", ""):gsub("<style.-</style>", "")
    return document, hosts.output_of("grep CONSOLE " .. quote(profile.path .. "/log"))
  end

  local function as_text(text) return (text:gsub("[&<>]", { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" })) end

  it("shows the tasks, with markup in a name or an error as text", function()
    local host <close> = start()
    local document, console = load(host.url)
    assert.equal("", console)
    assert.matches("<title>(1 failing) jobs.lua · sched</title>", document, 1, true)
    assert.not_matches("<img", document)
    assert.not_matches("<b ", document)

    local rows = {}
    for row in document:match "<tbody.-</tbody>":gmatch "<tr.-</tr>" do rows[#rows + 1] = row end
    for i, expected in ipairs {
      { ">stuck<", ">running<", "once · any worker" },
      { as_text(NAME), ">failing<", "every 1 h", "1 of the last 1 runs failed" },
      { as_text(ERROR) },
      { ">backup<", ">paused<", "0 3 * * * (UTC)" },
      { "line\nbreak \u{fffd}\u{fffd}", ">pending<", ">in ", "0 of the last 1 runs failed" },
    } do
      for _, text in ipairs(expected) do assert.matches(text, rows[i], 1, true) end
    end
    assert.matches('id="workers".->worker %d+<.->stuck<', document)
    assert.matches('id="lateness%-note"[^>]*>median %d', document)
    assert.matches('id="queues".->jobs.db<.->1 pending', document)
    assert.matches('id="contact" role="alert" hidden', document)
  end)

  it("refreshes itself, and says when it has lost contact", function()
    local host <close> = start()
    local relay = assert(socket.bind("127.0.0.1", 0))
    relay:settimeout(100)
    -- Passes on the page and its first request, and fails its second.
    local document = load(("http://127.0.0.1:%d/"):format((select(2, relay:getsockname()))), function()
      local asked = 0
      while asked < 2 do
        local browser = assert(relay:accept())
        browser:settimeout(5)
        local target = (browser:receive() or ""):match "^GET (%S+)"
        repeat until (browser:receive() or "") == ""
        if target and target ~= "/" then asked = asked + 1 end
        if target then
          browser:send(asked < 2 and "HTTP/1.0 200 OK\r\n\r\n" .. host:get(target) or "HTTP/1.0 502 Gone\r\n\r\n")
        end
        browser:close()
      end
    end)
    relay:close()
    assert.matches('role="alert">No contact with the host since ', document)
    assert.matches(">stuck<", document)
  end)
end)
