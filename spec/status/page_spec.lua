-- The status page, as an operator uses it.
local command = require "spec.support.command"
local hosts = require "spec.status.host"
local socket = require "socket"
local stores = require "spec.durable.stores"

local quote = command.quote

local NAME <const> = [[<img src=x onerror="document.title='owned'">&amp; \ $(true) #?]]
local ERROR <const> = "</script><b id=injected>no disk</b>"

-- 136 tasks, most of which change places by their next run all the time.
local CROWD <const> = ([[
  for i = 1, 130 do sched.every_rate(0, 0.2 + i %% 7 / 50, function() end, { name = "job " .. i }) end
  sched.cron("0 3 * * *", function() end, { name = "berlin", tz = "Europe/Berlin" })
  sched.every_rate(0, "1h", function() error(%q, 0) end, { name = %q })
  sched.every_rate(0, "1h", function()
    print "copied 3 files"
    sched.exec({ "echo", "from a program" }, { output = "log" })
  end, { name = "copy", on = "home" })
  sched.every_rate(0, "1h", function()
    error("Traceback:\n" .. ("  File 'a.py', line 1\n"):rep(900) .. "KeyError: 'customer'", 0)
  end, { name = "python" })
  sched.every_delay(0, "1ms", function(task)
    if task:info().runs > 0 then sched.sleep "1h" end
    error("no route", 0)
  end, { name = "zz slow" })
  sched.every_rate(0, "50ms", function(task) error("run " .. task:info().runs, 0) end,
    { name = "zz " .. ("x"):rep(150) })
]]):format(ERROR, NAME)

local QUIET <const> = "--grace 0"

describe("the status page #slow", function()
  local browser, crowd
  lazy_setup(function()
    browser, crowd = require "spec.status.browser"(), hosts.start(CROWD, { words = QUIET })
    crowd:await(function(status) return status.counts.failing == 4 end)
  end)
  lazy_teardown(function()
    local _ <close> = crowd
    browser:close()
  end)
  after_each(function()
    local complaints = browser.complaints
    browser.complaints = {}
    assert.same({}, complaints)
  end)

  local function run_shown(label)
    local line = browser:eval(("named('.command', %q).querySelector('code').innerText"):format(label))
    return hosts.output_of(("sched() { %s \"$@\"; }; cd /; %s 2>&1"):format(quote(command.SCHED), line))
  end

  local function walk()
    local names = {}
    for _, range in ipairs { "1–50", "51–100", "101–136" } do
      browser:see(".pager", range .. " of 136")
      browser:refreshed()
      for _, name in ipairs(browser:eval "texts('#tasks a.name')") do names[#names + 1] = name end
      browser:click(".pager button", "Next")
    end
    return names
  end

  it("shows each task once to someone who pages through them, in any order", function()
    browser:open(crowd.url)
    assert.same({ NAME, "berlin", "copy", "job 1", "job 2" }, table.move(walk(), 1, 5, 1, {}))
    browser:click("th button", "Next run")
    browser:see("th[aria-sort=ascending]", "Next run")
    local seen = {}
    for _, name in ipairs(walk()) do
      assert.is_nil(seen[name], name)
      seen[name] = true
    end
    browser:click("th button", "Failed")
    browser:see("#tasks tbody tr:first-child", "zz xxx")
  end)

  it("keeps its place in the list while tasks come and go", function()
    browser:open(crowd.url)
    assert.same({ ids = { "new", "b", "c", "after c", "d" }, start = 2 }, browser:eval [[import("./page/order.js")
      .then(({ holdOrder }) => holdOrder({ ids: ["a", "b", "c", "d"], start: 2 }, ["new", "d", "c", "after c", "b"]))]])
  end)

  it("shows a task's output, run times and placement at a URL of its own", function()
    browser:open(crowd.url)
    browser:click("#tasks a", "copy")
    browser:see("#run", "copied 3 files\nfrom a program")
    browser:open(browser:eval "location.href")
    assert.matches("succeeded%s+[%d.]+ %S*s%s+30 bytes", browser:text "#runs tbody")
    assert.matches('At home.*on = "home"', browser:text "#about")
    assert.equal(1, browser:eval "all('.chart rect').length")
  end)

  it("shows markup as text, and commands that work whatever the name", function()
    browser:open(crowd.url)
    browser:click("#failing a", "<img")
    browser:see("#run", ERROR)
    assert.same({ NAME, 0 }, { browser:text ".title h2", browser:eval "all('img, #injected').length" })
    assert.matches("^paused task", run_shown "Pause")
    browser:see("#commands", "Resume")
    assert.matches("^resumed task", run_shown "Resume")
  end)

  it("gives a Berlin job's next run in both zones to a reader in New York", function()
    browser:open(crowd.url .. "#search=berlin")
    assert.matches("03:00:00 GMT%+[12]\n.*2[12]:00:00 E[SD]T", browser:text "#tasks tbody")
  end)

  it("keeps a selection and the focus through refreshes, and goes on refreshing", function()
    browser:open(crowd.url)
    browser:eval "named('#tasks a', 'berlin').focus()"
    browser:press "Tab"
    local selected = browser:eval [[
      getSelection().selectAllChildren(named("#failures li", "zz x").querySelector("pre")), String(getSelection())]]
    local before = browser:text "#failing"
    browser:await(("text('#failing') !== %s"):format(require "cjson".encode(before)))
    browser:refreshed()
    assert.matches("^run %d+$", selected)
    assert.same({ selected, "copy" }, browser:eval "[String(getSelection()), document.activeElement.innerText]")
    browser:press "Enter"
    browser:see("h2:focus", "copy")
  end)

  it("keeps the failures during a search for a healthy job", function()
    browser:open(crowd.url)
    browser:eval "all('input')[0].focus()"
    browser:call("Input.insertText", { text = " BERL" })
    browser:see(".pager", "1–1 of 1")
    assert.same({ 4, 4, " BERL" },
      browser:eval "[all('#failures li').length, all('#failing li').length, document.activeElement.value]")
  end)

  it("shows the cause at the end of a long traceback, and all of it on request", function()
    browser:open(crowd.url)
    browser:see("#failing", "KeyError: 'customer'")
    browser:click("#failures a", "python")
    browser:see("#run", "KeyError: 'customer'")
    assert.equal(900, select(2, browser:text "#run":gsub("a%.py", "")))
    assert.matches("jobs.lua:%d+: in function", browser:text "#run")
  end)

  it("counts a failing job that runs as both, and keeps it on the first page", function()
    browser:open(crowd.url)
    assert.matches("zz slow%s+running%s+failing", browser:text "#failing")
    browser:click(".tile", "Failing")
    browser:see(".pager", "1–4 of 4")
    assert.same({ "Failing\n4", 4 },
      browser:eval "[named('.tile', 'Failing').innerText, all('#tasks .badge.bad').length]")
    browser:click(".tile", "Running")
    browser:see("#tasks", "only running")
    assert.is_true(browser:eval "named('.tile', 'Running').lastChild.innerText == all('#tasks .badge.busy').length")
  end)

  it("fits a phone, and follows its dark mode", function()
    finally(function() browser:resize(1400, 900) end)
    browser:resize(360, 700)
    browser:prefer "dark"
    for _, view in ipairs { "", "#task=python", "#task=zz+" .. ("x"):rep(150) } do
      browser:open(crowd.url .. view)
      assert.same({ true, "rgb(15, 18, 22)" },
        browser:eval [=[[document.documentElement.scrollWidth <= innerWidth,
          getComputedStyle(document.body).backgroundColor]]=])
    end
  end)

  it("warns of a failed reload until one succeeds", function()
    local source = 'sched.every_rate("1h", print, { name = "backup" })'
    local host <close> = hosts.start(source)
    browser:open(host.url .. "#task=backup")
    host:write 'error "no such module"'
    host:sched "reload"
    browser:see("#reload", "no such module")
    host:write(source)
    assert.equal("reloaded", run_shown "Try again")
    browser:await "!text('#reload') && text('#about').includes('every 1 h')"
  end)

  for _, has_state in ipairs { true, false } do
    it("tells of a restart and keeps the earlier failures" .. (has_state and ", with --state" or ""), function()
      local folder <close> = command.temporary_folder()
      local words = has_state and "--state " .. quote(folder.path .. "/state.db") or ""
      local source = [[
        sched.cron("0 0 1 1 *", function() print "dumping" error("disk full", 0) end, { name = "backup" })]]
      local first <close> = hosts.start(source, { words = words })
      first:sched("trigger", "backup", "--wait")
      browser:open(first.url)
      browser:see("#failures", "disk full")
      assert.equal("", browser:text "#restart")
      hosts.terminate(first)
      browser:see("#contact", "No contact with the host since")
      assert.equal("no contact", browser:text "h1 .badge")

      local second <close> = hosts.start(source, { words = words, listen = first.port })
      if has_state then browser:open(second.url) end
      browser:see("#restart", "The host restarted")
      browser:see("#failures", "before the restart")
      assert.matches("backup%s+before the restart.*disk full", browser:text "#failures")
      if not has_state then return end
      browser:click("#failing a", "backup")
      browser:see("#about", "disk full")
      browser:see("#run", "dumping")
      assert.matches("disk full", run_shown "History")
    end)
  end

  it("lists a PostgreSQL queue's dead jobs and how to retry them, behind a proxy under a prefix", function()
    local store <close> = stores.postgres()
    local where = store.fresh() .. "&password=hunter2"
    local host <close> = hosts.start(([[
      local queue = sched.queue %q
      queue:handle("mail", function(data) error("no address for " .. data.to, 0) end, { retry = 1 })
      for i = 1, 8 do queue:submit("mail", { to = "<b>user " .. i }) end
    ]]):format(where), { words = "--state " .. quote(where) })

    local folder = host.folder.path
    local free = assert(socket.bind("127.0.0.1", 0))
    local port = select(2, free:getsockname())
    free:close()
    command.write(folder .. "/nginx.conf", ([[
      daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
        uwsgi_temp_path .; scgi_temp_path .;
        server { listen 127.0.0.1:%d; location /ops/sched/ { proxy_pass %s; } }
      }]]):format(port, host.url))
    local log, pid = hosts.spawn(
      ("PATH=$PATH:/usr/sbin exec nginx -p %s -c nginx.conf -e nginx.log"):format(quote(folder)))
    local _ <close> = setmetatable({}, { __close = function()
      os.execute("kill -KILL " .. pid)
      log:close()
    end })
    hosts.eventually(function() return socket.connect("127.0.0.1", port) end):close()

    browser:open(("http://127.0.0.1:%d/ops/sched"):format(port))
    browser:click("#queues a", "8 dead")
    browser:await "all('#dead li').length === 8"
    for i = 1, 8 do assert.matches("no address for <b>user " .. i, browser:text "#dead", 1, true) end
    assert.matches("^/ops/sched/#queue=", browser:eval "location.pathname + location.hash")
    assert.not_matches("hunter2", browser:text "body")
    run_shown "Retry"
    host:await(function(status) return status.counts.failures == 9 end)
    browser:click("#dead a", "mail")
    browser:see("#run", "no address for <b>user")
    assert.matches("no address for <b>user", run_shown "History")
  end)
end)
