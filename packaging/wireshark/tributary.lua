-- Wireshark's dissector for Tributary. docs/capture.md says how to use it, and docs/protocol.md and the pages
-- that it links describe what it reads. test/system/test_wireshark.py checks NAMES against the C headers.

local trib = Proto("trib", "Tributary")

local NAMES = {
    kind = {
        "HELLO", "CHALLENGE", "CONNECT", "WELCOME", "REFUSE", "RESET", "BYE", "ACK", "DATA", "NOTE", "VOID",
    },
    role = { "HOST", "SWITCH" },
    protection = { [0] = "NONE", "KEY", "ENCRYPTION" },
    status = {
        [0] = "NONE", [3] = "SYSTEM", [4] = "UNREACHABLE", [5] = "REFUSED", [6] = "INCOMPLETE",
        [7] = "MISMATCH", [8] = "RANK_DIED", [9] = "RANK_LEFT", [11] = "UNKNOWN_OUTCOME",
        [12] = "LOST", [13] = "TIMEOUT", [14] = "FULL", [15] = "NOT_FOUND", [16] = "NOT_AN_INTEGER",
        [17] = "CANCELLED", [18] = "OVERFLOW",
    },
    message = {
        "OFFER", "WITHDRAW", "REJECT", "SEAL", "END", "ROUTES", "BELOW", "OPEN", "OPENED", "CLOSE",
        [128] = "ROLLCALL", [129] = "REPORT", [130] = "LAG",
    },
    link = { [0] = "GOOD", "LOSSY", "THROTTLED" },
    chunk = { [0] = "FOLD", "TILE", "TO_ONE", "TO_OTHERS" },
    collective = {
        "barrier", "allreduce", "reduce", "reduce_scatter", "reduce_scatterv", "broadcast", "gather",
        "gatherv", "scatter", "scatterv", "allgather", "allgatherv", "alltoall", "alltoallv",
    },
    type = {
        "i32", "i64", "f32", "f64", "i8", "i16", "u8", "u16", "u32", "u64", "f16", "bf16", "f32-as-f16",
        "f32-as-bf16", "program",
    },
    op = {
        "sum", "min", "max", "prod", "minloc", "maxloc", "land", "lor", "lxor", "band", "bor", "bxor", "avg",
    },
    field = { "sum", "count", "min", "max", "and", "or", "xor", "sum of f64", "min of f64", "max of f64" },
    item = { [251] = "PIECE", [252] = "TALLY", [253] = "END", [254] = "DONE", [255] = "PAD" },
    request = {
        "READ", "WRITE", "DELETE", "CAS", "CAADD", "CASUB", "FAA", "FASUB", "FAOR", "FAAND", "FANAND", "FAXOR",
        "LIST", "NEXT", "ADVANCE", "PUBLISH", "SUBSCRIBE", "CREDIT", "UNSUBSCRIBE", "ACQUIRE", "RECLAIM",
        "RELEASE", "RENEW", "CALL",
    },
    reply = { [0] = "ANSWER", "GRANT", "LAPSE", "MESSAGE", "GAP" },
    outcome = {
        [0] = "OK", "QUEUED", "BUSY", "NOT_INTEGER", "NO_MEMORY", "NO_DISK", "DISK_FAILED", "EXHAUSTED",
        "INVALID", "NO_PROGRAM", "NO_HANDLER", "PROGRAM_FULL", "REJECTED", "REPLY_TOO_LONG",
    },
}

local VERSION, HEADER, TRAILER = 0xB1, 32, 16
local CONTROL_PORT, SHARDS = 7640, 16
local OPTIONAL_MESSAGES, PROGRAM_TYPE, PROGRAM_FIELDS = 128, 15, 0x80
local PIPE_CHUNK, MESSAGE_MAX, KEY_MAX = 1200, 24576, 250

---- Fields ----

local F = {}

local function field(make, name, label, ...)
    F[name] = make("trib." .. name, label, ...)
end

local function fields(make, labels, ...)
    for name, label in pairs(labels) do
        field(make, name, label, ...)
    end
end

local function named(name, label, names, mask)
    field(ProtoField.uint8, name, label, base.DEC, names, mask)
end

local function flag(name, label, bits, mask)
    field(ProtoField.bool, name, label, bits, nil, mask)
end

named("kind", "Kind", NAMES.kind, 0x0F)
named("role", "Role", NAMES.role)
named("protection", "Protection", NAMES.protection)
named("status", "Status", NAMES.status)
named("message", "Message", NAMES.message)
named("lag.link", "Its link upwards", NAMES.link)
named("recipe.field", "Field", NAMES.field)
named("collective", "Collective", NAMES.collective)
named("collective.type", "Type", NAMES.type)
named("collective.op", "Operator", NAMES.op)
named("item", "Item", NAMES.item)
named("request", "Request", NAMES.request)
named("reply", "Reply", NAMES.reply)
named("outcome", "Outcome", NAMES.outcome, 0x3F)
field(ProtoField.uint16, "chunk", "Chunk", base.DEC, NAMES.chunk, 0x6000)
field(ProtoField.uint16, "chunk.type", "Type", base.DEC, NAMES.type, 0x0F00)
field(ProtoField.uint16, "chunk.op", "Operator", base.DEC, NAMES.op, 0x00FF)
field(ProtoField.uint16, "chunk.rank", "For rank", base.DEC, nil, 0x0FFF)
field(ProtoField.uint8, "version", "Version", base.HEX)
field(ProtoField.uint16, "code", "Code", base.HEX)
fields(ProtoField.ipv4, { home = "Home", ["lag.host"] = "Host" })
field(ProtoField.int64, "item.integer", "Value")
field(ProtoField.double, "item.double", "Value")
field(ProtoField.int64, "word", "Word")
flag("flags.ack_now", "Acknowledge at once", 8, 0x10)
flag("flags.seek_leaf", "The first switch should answer", 8, 0x10)
flag("flags.late_ack", "Delayed acknowledgement", 8, 0x20)
flag("flags.ecn_echo", "Congestion was signalled", 8, 0x40)
flag("flags.encrypted", "Encrypted", 8, 0x80)
flag("chunk.opens", "Opens a stage", 16, 0x8000)
flag("chunk.declines", "Declines the result", 16, 0x1000)
flag("outcome.found", "Found", 8, 0x40)
flag("outcome.applied", "Applied, or a program's yes", 8, 0x80)
fields(ProtoField.bool, {
    guessed = "The stream's opening was not captured, so its kind is a guess",
    encrypts = "The tenant is encrypted", complete = "Complete", durable = "Durable", emptied = "Emptied",
    ["tile.copies"] = "Every target gets the same block",
})
fields(ProtoField.uint32, {
    slot = "Slot", sequence = "Sequence", stream = "Stream", offset = "Offset", mark = "Mark",
    credit = "Credit", ack = "Acknowledged below", ["ack.missing"] = "Missing", mtu = "MTU",
    peer_slot = "Slot to use", timeout_ms = "Timeout (ms)", receive_buffer = "Receive buffer (bytes)",
    ticket = "Ticket", offer_version = "Version of the offer", size = "Ranks in the group", epoch = "Epoch",
    patience_ms = "Patience (ms)", chunk_size = "Chunk size", shards = "Shards", workers = "Workers",
    lanes = "Lanes", first_shard = "First shard", widest = "Width of the tree", lowest_rank = "Lowest rank",
    rank_count = "Ranks", about_stream = "About stream", silence_ms = "Silence (ms)", reach = "Reach",
    leaves = "Leaves", lease_ms = "Lease (ms)", home_port = "Home's port", ["recipe.receivers"] = "Receivers",
    ["collective.stage"] = "Stage", ["collective.root"] = "Root", ["collective.total"] = "Sum of the counts",
    ["tile.source"] = "First source", ["tile.sources"] = "Sources", ["tile.target"] = "First target",
    ["tile.targets"] = "Targets", ["tile.block"] = "Bytes in a block", ["tile.padded"] = "Padded to",
    hops = "Hops", ["lag.late_us"] = "Late by (us)", ["lag.percent"] = "Share of the group's time (%)",
    ["operator.version"] = "Version", ["operator.input_size"] = "Bytes in an input",
    ["operator.partial_size"] = "Bytes in a partial", ["operator.output_size"] = "Bytes in an output",
})
fields(ProtoField.uint32, {
    tag = "Tag", peer_tag = "Tag to use", leaf = "Leaf", via = "Via", parent = "Parent",
    grandparent = "Grandparent", pod = "Pod",
}, base.HEX)
fields(ProtoField.uint64, {
    packet = "Packet", ["ack.packets"] = "Packets seen below", have = "Has results below",
    stable = "Stable below", start = "Starts at", ["collective.count"] = "Count", generation = "Generation",
    ["item.receiver"] = "Receiver", ["item.sender"] = "Twice the sender, plus 1 in the last piece",
    ["item.size"] = "Size", ["item.sent"] = "Records sent", ["item.merged"] = "Records merged away",
})
fields(ProtoField.uint64, {
    nonce = "Nonce", cookie = "Cookie", roster = "Roster", nonces = "Sum of the nonces", shape = "Shape",
    ["collective.digest"] = "Digest of the sizes", rollcall = "Call",
}, base.HEX)
fields(ProtoField.string, {
    name = "Name", reason = "Reason", tenant = "Tenant", job = "Job", group = "Group", leaf_name = "Leaf's name",
    root = "Root", outline = "Tree", ranks = "Ranks", space = "Space", key = "Key", program = "Program",
    ["item.key"] = "Key", operator = "Program's operator", ["lag.switch"] = "Switch",
})
fields(ProtoField.bytes, {
    public_key = "Public key", proof = "Proof", padding = "Padding", ["ack.bits"] = "Arrived from `ack` on",
    encrypted = "Encrypted payload", trailer = "Authentication tag", data = "Data",
    branch_of = "Branch of each rank", fragment = "Part of a message or record",
    report = "The switch's report", unknown = "Bytes that this dissector does not know",
})
trib.fields = F

local MALFORMED = ProtoExpert.new("trib.malformed", "Malformed Tributary datagram", expert.group.MALFORMED,
    expert.severity.ERROR)
local TRUNCATED = ProtoExpert.new("trib.truncated", "The capture has only the start of this datagram",
    expert.group.UNDECODED, expert.severity.NOTE)
trib.experts = { MALFORMED, TRUNCATED }

---- Reading ----

local function has(number, mask)
    return bit.band(number, mask) ~= 0
end

local function name_of(names, number)
    return names[number] or tostring(number)
end

-- Names are the senders' own bytes, and end up on a terminal.
local function printable(bytes)
    return (bytes:gsub("[%c\\\127-\255]", function(byte)
        return ("\\x%02x"):format(byte:byte())
    end))
end

-- A reader adds fields to a tree one after another, and raises UNREADABLE when the bytes do not allow that.
local UNREADABLE = {}
local Reader = {}
Reader.__index = Reader

local function reader(tvb, from, to, tree)
    return setmetatable({ tvb = tvb, at = from, to = to, tree = tree }, Reader)
end

local function demand(condition)
    if not condition then
        error(UNREADABLE)
    end
end

-- Returns whether `read` got through. Any other error is a fault of this file, and is not hidden.
local function attempt(read, ...)
    local done, why = pcall(read, ...)
    if not done and why ~= UNREADABLE then
        error(why, 0)
    end
    return done
end

function Reader:left()
    return self.to - self.at
end

-- `size` is not 0.
function Reader:take(size)
    demand(size <= self:left())
    self.at = self.at + size
    return self.tvb(self.at - size, size)
end

-- Returns the value, unless it has more than 32 bits.
function Reader:number(size, name)
    local range = self:take(size)
    if name then
        self.tree:add(F[name], range)
    end
    return size <= 4 and range:uint() or nil
end

function Reader:numbers(size, ...)
    for _, name in ipairs({ ... }) do
        self:number(size, name)
    end
end

function Reader:bytes(size, name)
    if size > 0 then
        self.tree:add(F[name], self:take(size))
    end
end

function Reader:rest(name)
    self:bytes(self:left(), name)
end

function Reader:string(size, name)
    if size == 0 then
        return ""
    end
    local range = self:take(size)
    local text = printable(self.tvb:raw(self.at - size, size))
    self.tree:add(F[name], range, text)
    return text
end

function Reader:text(name)
    return self:string(self:number(2), name)
end

-- Puts what `read` adds below `item`, and returns what `read` returns.
function Reader:below(item, read, ...)
    local tree, from = self.tree, self.at
    self.tree = item
    local result = read(self, ...)
    item:set_len(self.at - from)
    self.tree = tree
    return result
end

function Reader:group(label, read, ...)
    demand(self:left() > 0)
    return self:below(self.tree:add(self.tvb(self.at, 1), label), read, ...)
end

-- Returns " FAULT: reason", or "".
function Reader:failure()
    local fault, reason = self:number(1, "status"), self:text("reason")
    return fault == 0 and "" or (" %s: %s"):format(name_of(NAMES.status, fault), reason)
end

---- What is remembered between datagrams ----

local streams, places

function trib.init()
    streams, places = {}, {}
end

local function stream_key(datagram, stream)
    local from, to = datagram.from, datagram.to
    return table.concat({ from < to and from or to, from < to and to or from, datagram.tag, stream }, " ")
end

-- The datagram is the SEAL or OPENED that announces the stream, so it goes down on the control port.
local function learn_stream(datagram, number, stream)
    if not datagram.pinfo.visited then
        stream.announcement = { to = datagram.to, from_port = datagram.from_port, to_port = datagram.to_port }
        streams[stream_key(datagram, number)] = stream
    end
end

-- A host has one port for all shards, and a switch counts on from its control port as its parent does.
local function goes_up(datagram, stream)
    local first = stream.announcement
    if not first then
        return stream.home_port == datagram.to_port
    elseif datagram.from ~= datagram.to then
        return datagram.from == first.to
    end
    return datagram.from_port == first.to_port
        or datagram.from_port - first.to_port == datagram.to_port - first.from_port
end

-- Messages and records run on from one datagram into the next. Returns the bytes of the unfinished one that
-- come before this datagram's payload, or nil while those are not known. `leftover(bytes, datagram)` gives
-- the unfinished end of `bytes`; for nil it gives "" if the datagram surely leaves none.
local function bytes_before(datagram, leftover)
    local id = datagram.pinfo.number .. " " .. datagram.at
    if not places[id] then
        local key = table.concat({ stream_key(datagram, datagram.stream), datagram.from, datagram.from_port,
            datagram.to_port }, " ")
        local flow = places[key] or { before = { [0] = "" }, waiting = {}, newest = datagram.offset }
        local place = flow.newest + (datagram.offset - flow.newest + 0x8000) % 0x10000 - 0x8000

        places[key], places[id], flow.newest = flow, { flow = flow, place = place }, place
        flow.waiting[place] = { payload = datagram.payload, code = datagram.code }
        while flow.waiting[place] do
            local piece, before = flow.waiting[place], flow.before[place]

            flow.before[place + 1] = flow.before[place + 1] or leftover(before and before .. piece.payload, piece)
            if not before then
                if not flow.before[place + 1] then
                    break
                end
            else
                flow.waiting[place] = nil
            end
            place = place + 1
        end
    end
    return places[id].flow.before[places[id].place]
end

-- A reader of the payload with `before` in front of it.
local function joined(r, datagram, before, title)
    if not before or before == "" then
        return reader(r.tvb, r.at, r.to, r.tree)
    end
    local tvb = ByteArray.new(before .. datagram.payload, true):tvb(title)
    return reader(tvb, 0, tvb:len(), r.tree)
end

---- The handshake and acknowledgements ----

local function read_protection(r)
    if r:number(1, "protection") ~= 0 then
        r:bytes(32, "public_key")
        r:bytes(32, "proof")
    end
end

local HANDSHAKES = {}

function HANDSHAKES.HELLO()
    return ""
end

function HANDSHAKES.CHALLENGE(r)
    r:number(8, "cookie")
    return " mtu=" .. r:number(2, "mtu")
end

function HANDSHAKES.CONNECT(r)
    r:number(8, "cookie")
    r:number(2, "peer_slot")
    r:number(1, "role")
    r:numbers(4, "timeout_ms", "receive_buffer")
    read_protection(r)
    return " " .. r:text("name")
end

function HANDSHAKES.WELCOME(r)
    r:number(2, "peer_slot")
    r:number(4, "peer_tag")
    read_protection(r)
    return " " .. r:text("name")
end

HANDSHAKES.REFUSE = Reader.failure

local function read_ack(r, datagram)
    r:number(8, "ack.packets")
    datagram.say(" ack=" .. datagram.ack)
    if r:left() == 0 then
        return
    end
    local range = r:take(r:left())
    local item, bits, missing, unseen = r.tree:add(F["ack.bits"], range), range:bytes(), 0, 0
    for i = 0, 8 * math.min(bits:len(), 128) - 1 do
        if has(bits:get_index(math.floor(i / 8)), bit.lshift(1, i % 8)) then
            for gap = unseen, i - 1 do
                item:add(F["ack.missing"], range, (datagram.ack + gap) % 0x10000):set_generated()
            end
            missing, unseen = missing + i - unseen, i + 1
        end
    end
    datagram.say(" missing=" .. missing)
end

---- Control messages ----

local function read_offer_id(r)
    r:numbers(4, "leaf", "ticket")
end

local function read_group_key(r)
    local tenant, job, name = r:text("tenant"), r:text("job"), r:text("group")
    return (" %s/%s/%s"):format(tenant, job, name)
end

local function read_capacity(r)
    r:numbers(2, "chunk_size", "shards", "workers")
end

local function read_each(r, count, size, name)
    for _ = 1, count do
        r:number(size, name)
    end
    return count
end

local function read_switches(r, name)
    return read_each(r, r:number(2), 4, name)
end

-- Returns the number of lanes.
local function read_layout(r, offsets)
    r:number(8, "shape")
    r:number(2, "chunk_size")
    return read_each(r, r:number(2, "lanes"), 8, offsets)
end

local function read_operator(r)
    local name = r:text("operator")
    r:number(4, "operator.version")
    r:numbers(2, "operator.input_size", "operator.partial_size", "operator.output_size")
    return name
end

-- Returns the list of its fields.
local function read_recipe(r)
    local recipe = { receivers = r:number(2, "recipe.receivers"), operators = {} }
    for i = 1, r:number(2) do
        local range = r:take(1)
        local item = r.tree:add(F["recipe.field"], range)
        recipe[i] = range:uint()
        if recipe[i] >= PROGRAM_FIELDS then
            item:set_text("Field: a word of operator " .. recipe[i] - PROGRAM_FIELDS)
        end
    end
    for i = 0, r:number(2) - 1 do
        recipe.operators[i] = r:group("Operator " .. i, read_operator)
    end
    return recipe
end

-- Returns them as "0-2,5".
local function read_ranks(r)
    local size = r:number(2, "size")
    demand(size > 0)
    local range, runs, first = r:take(8 * math.ceil(size / 64)), {}, nil
    local bits = range:bytes()
    for rank = 0, size do
        local byte = 8 * math.floor(rank / 64) + 7 - math.floor(rank % 64 / 8)
        if rank < size and has(bits:get_index(byte), bit.lshift(1, rank % 8)) then
            first = first or rank
        elseif first then
            runs[#runs + 1], first = first == rank - 1 and first or first .. "-" .. rank - 1, nil
        end
    end
    r.tree:add(F.ranks, range, table.concat(runs, ","))
    return (" rank %s of %d"):format(table.concat(runs, ","), size)
end

local function read_branch(r)
    local branch = { leaf = r:number(4, "leaf") }
    r:numbers(4, "ticket", "offer_version", "via")
    branch.lowest = r:number(2, "lowest_rank")
    r:number(2, "rank_count")
    return branch
end

-- Returns how many of the ranks below `receivers` lie below the link; for a host, 1 at most.
local function read_branches(r, size, receivers)
    local own, to_host, below = {}, true, 0
    for _ = 1, r:number(2) do
        local branch = r:group("Branch", read_branch)
        own[branch.lowest], to_host = true, branch.leaf == 0
    end
    if to_host then
        return 1
    end
    r:bytes(2 * size, "branch_of")
    for rank = 0, math.min(receivers, size) - 1 do
        below = below + (own[r.tvb(r.at - 2 * (size - rank), 2):uint()] and 1 or 0)
    end
    return below
end

local MESSAGES = {}

function MESSAGES.OFFER(r)
    read_offer_id(r)
    r:text("leaf_name")
    r:number(4, "offer_version")
    local group = read_group_key(r)
    r:numbers(8, "roster", "nonces")
    local ranks = read_ranks(r)
    r:numbers(4, "epoch", "patience_ms")
    r:group("What its switches can carry", read_capacity)
    read_each(r, read_layout(r, "have"), 8, "stable")
    local parents = read_switches(r, "parent")
    for _ = 1, parents do
        read_switches(r, "grandparent")
    end
    r:number(4, "pod")
    if parents > 0 then
        r:group("What its parents can carry", read_capacity)
    end
    read_recipe(r)
    return group .. ranks
end

function MESSAGES.WITHDRAW(r)
    read_offer_id(r)
    local group = read_group_key(r)
    r:number(8, "roster")
    return group .. r:failure()
end

MESSAGES.REJECT = MESSAGES.WITHDRAW

function MESSAGES.SEAL(r, datagram)
    local stream, group = r:number(4, "about_stream"), read_group_key(r)
    r:text("root")
    r:text("outline")
    r:number(8, "roster")
    local epoch, size = r:number(4, "epoch"), r:number(2, "size")
    read_layout(r, "start")
    local recipe = read_recipe(r)
    r:number(1, "encrypts")
    r:numbers(2, "first_shard", "widest")
    local below = read_branches(r, size, recipe.receivers)
    learn_stream(datagram, stream,
        { engine = recipe.receivers > 0 and "combine" or "collective", recipe = recipe, below = below })
    return ("%s epoch=%d stream=%d"):format(group, epoch, stream)
end

function MESSAGES.END(r)
    local stream = r:number(4, "about_stream")
    r:number(4, "silence_ms")
    local failure = r:failure()
    r:number(1, "complete")
    return " stream=" .. stream .. failure
end

function MESSAGES.ROUTES(r)
    read_switches(r, "parent")
    read_capacity(r)
    return " reach=" .. r:number(4, "reach")
end

function MESSAGES.BELOW(r)
    return " leaves=" .. r:number(4, "leaves")
end

function MESSAGES.OPEN(r)
    r:number(4, "ticket")
    local space = r:text("space")
    r:number(4, "lease_ms")
    return " " .. space
end

MESSAGES.CLOSE = MESSAGES.OPEN

function MESSAGES.OPENED(r, datagram)
    r:number(4, "ticket")
    local failure, home = r:failure(), r:number(4, "home")
    r:number(2, "home_port")
    local stream = r:number(4, "about_stream")
    r:number(4, "lease_ms")
    r:number(2, "shards")
    r:numbers(1, "durable", "emptied")
    r:number(8, "generation")
    if failure ~= "" or home ~= 0 then
        return home ~= 0 and " at another switch" or failure
    end
    learn_stream(datagram, stream, { engine = "space" })
    return " stream=" .. stream
end

function MESSAGES.ROLLCALL(r)
    r:number(8, "rollcall")
    return " hops=" .. r:number(1, "hops")
end

function MESSAGES.REPORT(r)
    local hops = MESSAGES.ROLLCALL(r)
    r:bytes(r:number(2), "report")
    return hops
end

function MESSAGES.LAG(r)
    local stream = r:number(4, "about_stream")
    r:numbers(2, "lowest_rank", "rank_count")
    r:number(4, "lag.host")
    r:text("lag.switch")
    r:number(4, "lag.late_us")
    r:numbers(1, "lag.percent", "lag.link")
    return " stream=" .. stream
end

local function read_message(r, datagram)
    local kind = r:number(1, "message")
    local name = name_of(NAMES.message, kind)
    demand(MESSAGES[name] or kind >= OPTIONAL_MESSAGES)
    datagram.say(" " .. name)
    datagram.say(MESSAGES[name] and MESSAGES[name](r, datagram) or "")
    r:rest("unknown")
end

local function unfinished_message(bytes, piece)
    if not has(piece.code, 1) then
        return ""
    end
    return bytes and #bytes <= MESSAGE_MAX and bytes or nil
end

local function read_control(r, datagram)
    local before = not datagram.cut and bytes_before(datagram, unfinished_message) or nil
    if has(datagram.code, 1) then
        datagram.say(" part of a message")
        r:rest("fragment")
    elseif before or datagram.cut then
        read_message(joined(r, datagram, before, "Tributary message"), datagram)
    elseif not attempt(read_message, joined(r, datagram), datagram) then
        datagram.say(" end of a message whose start was not captured")
        r:rest("fragment")
    end
end

---- Collectives ----

local ROOTED = { reduce = true, broadcast = true, gather = true, gatherv = true, scatter = true, scatterv = true }
local DIGESTED = { allgatherv = true, reduce_scatterv = true }

-- `reducer` is type * 256 + operator. A program's operator is known by its place in the SEAL.
local function add_reducer(tree, prefix, ranges, reducer, stream)
    local type, op = bit.rshift(reducer, 8), reducer % 256
    tree:add(F[prefix .. ".type"], ranges[1])
    if type ~= PROGRAM_TYPE then
        tree:add(F[prefix .. ".op"], ranges[2])
        return (" %s of %s"):format(name_of(NAMES.op, op), name_of(NAMES.type, type))
    end
    local name = name_of(stream.recipe and stream.recipe.operators or {}, op)
    tree:add(F.operator, ranges[2], name):set_generated()
    return " operator " .. name
end

local function read_descriptor(r, stream)
    local name = name_of(NAMES.collective, r:number(1, "collective"))
    local reducer = r:take(2)
    if reducer:uint() ~= 0 then
        add_reducer(r.tree, "collective", { reducer(0, 1), reducer(1, 1) }, reducer:uint(), stream)
    end
    r:number(1, "collective.stage")
    r:number(4, ROOTED[name] and "collective.root" or DIGESTED[name] and "collective.total")
    r:number(8, DIGESTED[name] and "collective.digest" or "collective.count")
    return " " .. name
end

local function read_tile(r)
    r:numbers(2, "tile.source", "tile.sources", "tile.target", "tile.targets", "tile.block", "tile.padded")
    r:take(3)
    r:number(1, "tile.copies")
end

local function read_chunk(r, datagram, stream)
    local code, range = datagram.code, r.tvb(datagram.at + 20, 2)
    local kind, low = NAMES.chunk[bit.band(bit.rshift(code, 13), 3)], bit.band(code, 0x0FFF)
    local item, detail = r.tree:add(F.chunk, range), ""

    item:add(F["chunk.opens"], range)
    if kind == "TO_ONE" then
        item:add(F["chunk.rank"], range)
        detail = " rank=" .. low
    elseif low ~= 0 then
        item:add(F["chunk.declines"], range)
        detail = add_reducer(item, "chunk", { range, range }, low, stream)
    end
    if has(code, 0x8000) then
        datagram.say(r:group("Descriptor", read_descriptor, stream))
    end
    datagram.say((" %s%s offset=%d"):format(kind, detail, datagram.offset))
    if kind == "TILE" then
        r:group("Tile", read_tile)
    end
    r:rest("data")
end

---- Combine ----

-- Returns a UInt64, and where it lies.
local function read_varying(r, name)
    demand(r:left() > 0)
    local first, size = r.tvb(r.at, 1):uint(), 1
    while size < 9 and not has(first, bit.lshift(1, size - 1)) do
        size = size + 1
    end
    local range = r:take(size)
    local number = size == 9 and range(1, 8):le_uint64() or range:le_uint64():rshift(size)
    if name then
        r.tree:add(F[name], range, number)
    end
    return number, range
end

local function read_value(r, kind)
    local number, range = read_varying(r)
    if name_of(NAMES.field, kind):find("f64") then
        r.tree:add(F["item.double"], range, (Struct.unpack(">d", number:encode(true))))
    else
        local half = Int64.decode(number:rshift(1):encode(true), true)
        r.tree:add(F["item.integer"], range, number:lower() % 2 == 1 and half:bnot() or half)
    end
end

local function read_item(r, recipe, spelled)
    local head = r:number(1)
    if spelled then
        read_varying(r, "item.receiver")
    end
    if head <= KEY_MAX then
        r.tree:append_text(": " .. r:string(head, "item.key"))
        for _, kind in ipairs(recipe) do
            read_value(r, kind)
        end
    elseif NAMES.item[head] == "PIECE" then
        read_varying(r, "item.sender")
        r:bytes(read_varying(r, "item.size"):tonumber(), "data")
    else
        read_varying(r, NAMES.item[head] == "TALLY" and "item.sent")
        read_varying(r, NAMES.item[head] == "TALLY" and "item.merged")
    end
end

local function read_items(r, datagram, stream)
    local spelled = (goes_up(datagram, stream) and stream.recipe.receivers or stream.below) > 1
    local records, others = 0, {}
    while r:left() > 0 do
        local range = r.tvb(r.at, 1)
        local name = NAMES.item[range:uint()]
        if name == "PAD" then
            r:rest("padding")
        elseif name then
            r:below(r.tree:add(F.item, range), read_item, stream.recipe, spelled)
            others[#others + (others[#others] == " " .. name and 0 or 1)] = " " .. name
        else
            r:group("Record", read_item, stream.recipe, spelled)
            records = records + 1
        end
    end
    datagram.say((" combine records=%d%s"):format(records, table.concat(others, "", 1, math.min(#others, 4))))
end

---- Spaces ----

local KEYED = { "operand", "time to live in ms", "bound", "comparison" }
local WORDS = {
    LIST = { "bucket", "hash", "shard" }, NEXT = { "count" }, ADVANCE = { "used" },
    SUBSCRIBE = { "id", "credit", "from" }, CREDIT = { "id", "credit" }, UNSUBSCRIBE = { "id" },
    ACQUIRE = { "id", "flags" }, RECLAIM = { "id", "flags", "token" }, RELEASE = { "id" },
    CALL = { "size of the program's name" }, ANSWER = {}, GRANT = { "id", "token" },
    MESSAGE = { "id", "stamp" }, GAP = { "id", "first stamp", "count", "from before a restart" },
}

local function record_size(bytes, at)
    local low, high = bytes:byte(at + 1, at + 2)
    return high and low + 256 * (high % 16) or math.huge
end

-- How many bytes the whole records at the start of `bytes` take. A size under 4 is left for read_record().
local function whole_records(bytes)
    local at = 0
    while at + record_size(bytes, at) <= #bytes do
        if record_size(bytes, at) < 4 then
            return #bytes
        end
        at = at + record_size(bytes, at)
    end
    return at
end

local function unfinished_record(bytes, piece)
    if #piece.payload < PIPE_CHUNK then
        return ""
    end
    return bytes and bytes:sub(whole_records(bytes) + 1)
end

local function read_words(r, count, name)
    demand(count <= 4)
    for i = 1, count do
        local meaning = (WORDS[name] or KEYED)[i]
        r.tree:add_le(F.word, r:take(8)):append_text(meaning and " (" .. meaning .. ")" or "")
    end
end

local function read_request(r, words)
    local name = name_of(NAMES.request, r:number(1, "request"))
    local key_size, first_word = r:number(1), r.at
    read_words(r, words, name)
    local key = r:string(key_size, "key")
    if name == "CALL" and words > 0 then
        name = name .. " " .. r:string(r.tvb(first_word, 1):uint(), "program")
    end
    return key == "" and name or name .. " " .. key
end

-- A code of 128 or more is an answer too.
local function read_reply(r, words)
    local range, outcome = r:take(1), r:take(1)
    local code = range:uint() < 128 and range:uint() or 0
    local name = name_of(NAMES.reply, code)

    r.tree:add(F.reply, range, code)
    for _, part in ipairs(code == 0 and { "outcome", "outcome.found", "outcome.applied" } or {}) do
        r.tree:add(F[part], outcome)
    end
    read_words(r, words, name)
    return code == 0 and name .. " " .. name_of(NAMES.outcome, outcome:uint() % 64) or name
end

local function read_record(r, up)
    local header = r:take(2):le_uint()
    local own = reader(r.tvb, r.at, r.at + header % 4096 - 2, r.tree)
    demand(own.to <= r.to)
    local summary = (up and read_request or read_reply)(own, bit.rshift(header, 12))
    own:rest("data")
    r.tree:append_text(": " .. summary)
    r.at = own.to
    return summary
end

-- For a stream whose opening was not captured. Returns the port of the home, or nil if this does not show it.
-- Where the code of a request is also that of news, only the request has the size of a name after it.
local function guess_home_port(datagram)
    for _, port in ipairs({ datagram.to_port, datagram.from_port }) do
        if port > CONTROL_PORT and port <= CONTROL_PORT + SHARDS then
            return port
        end
    end
    local payload = datagram.payload
    local _, high, code, last = payload:byte(1, 4)
    if not last or high >= 0x50 or #payload < PIPE_CHUNK and whole_records(payload) < #payload then
        return nil
    elseif NAMES.request[code] and (last > 0 or not NAMES.reply[code]) then
        return datagram.to_port
    end
    return (NAMES.reply[code] or code >= 128) and datagram.from_port or nil
end

local function read_records(r, datagram, stream)
    local before = not datagram.cut and bytes_before(datagram, unfinished_record) or nil
    local bytes = (before or "") .. datagram.payload
    local size, own, count = whole_records(bytes), joined(r, datagram, before, "Tributary records"), 0
    local ends = own.at + size

    local function read_all()
        demand(size == #bytes or #datagram.payload == PIPE_CHUNK or datagram.cut)
        while own.at < ends do
            local summary = own:group("Record", read_record, goes_up(datagram, stream))
            count = count + 1
            datagram.say(count == 1 and " " .. summary or "")
        end
        datagram.say(count > 1 and (" and %d more"):format(count - 1) or count == 0 and " part of a record" or "")
        own:rest("fragment")
    end

    local directed = stream.announcement or stream.home_port
    if not directed then
        stream.home_port = guess_home_port(datagram)
        directed = stream.home_port
    end
    if directed and (before or datagram.cut) then
        read_all()
    elseif not (directed and attempt(read_all)) then
        datagram.say(" records whose start was not captured")
        r:rest("fragment")
    end
end

---- Datagrams ----

-- For a stream that was opened before the capture began. A pipe's code is 0, and a combine's stays just ahead
-- of its offset. Items cannot be read without their recipe.
local function guess_stream(datagram)
    if datagram.code == 0 then
        return { engine = "space" }
    end
    return (datagram.code - datagram.offset) % 0x10000 > 1024 and { engine = "collective" } or nil
end

local ENGINES = { collective = read_chunk, combine = read_items, space = read_records }

local function read_data(r, datagram)
    datagram.payload = r:left() > 0 and r.tvb:raw(r.at, r:left()) or ""
    if datagram.stream == 0 then
        return read_control(r, datagram)
    end
    local key = stream_key(datagram, datagram.stream)
    local stream = streams[key]
    if not (stream and stream.announcement) then
        key = key .. " " .. datagram.from_port + datagram.to_port
        stream = streams[key] or guess_stream(datagram)
        streams[key] = stream
        if not stream then
            datagram.say(" of a stream whose opening was not captured")
            return r:rest("data")
        end
        r.tree:add(F.guessed, true):set_generated()
    end
    ENGINES[stream.engine](r, datagram, stream)
end

local function read_header(r, datagram)
    r:number(1, "version")
    local range = r:take(1)
    datagram.kind, datagram.encrypted = NAMES.kind[range:uint() % 16], has(range:uint(), 0x80)
    r.tree:add(F.kind, range)
    for _, name in ipairs({ datagram.kind == "HELLO" and "seek_leaf" or "ack_now", "late_ack", "ecn_echo",
        "encrypted" }) do
        r.tree:add(F["flags." .. name], range)
    end
    datagram.say(datagram.kind or "Unknown kind")
    if HANDSHAKES[datagram.kind] then
        return r:take(HEADER - 2)
    end
    r:number(2, "slot")
    datagram.tag = r:number(4, "tag")
    r:number(6, "packet")
    r:number(2, "sequence")
    datagram.stream, datagram.code = r:number(4, "stream"), r:number(2, "code")
    datagram.offset = r:number(2, "offset")
    r:number(4, "mark")
    r:number(2, "credit")
    datagram.ack = r:number(2, "ack")
end

local function read_datagram(r, datagram)
    r:group("Header", read_header, datagram)
    demand(datagram.kind and r.tvb(datagram.at, 1):uint() == VERSION)
    if datagram.encrypted then
        datagram.say(" (encrypted)")
        r:bytes(math.min(r:left(), datagram.size - HEADER - TRAILER), "encrypted")
        r:bytes(TRAILER, "trailer")
    elseif HANDSHAKES[datagram.kind] then
        r:number(8, "nonce")
        datagram.say(HANDSHAKES[datagram.kind](r))
        r:rest("padding")
    elseif datagram.kind == "ACK" then
        read_ack(r, datagram)
    elseif datagram.kind == "DATA" then
        read_data(r, datagram)
    else
        r:rest("unknown")
    end
end

-- A capture on a host sees a burst that has yet to be cut up, or has been joined again, as one UDP payload.
-- Its datagrams have one size, but for the last, and their packet numbers count up.
local function datagram_size(tvb)
    if tvb:len() >= 2 * HEADER then
        local bytes = tvb:raw(0, tvb:len())
        local second = bytes:sub(3, 8) .. (tvb(8, 6):uint64() + 1):encode(false):sub(3)
        local found = bytes:find(second, HEADER + 3, true)
        if found and bytes:byte(found - 2) == VERSION then
            return found - 3
        end
    end
    return tvb:reported_len()
end

function trib.dissector(tvb, pinfo, tree)
    if tvb:len() == 0 or tvb(0, 1):uint() ~= VERSION then
        return 0
    end
    local size, summary, count = datagram_size(tvb), {}, 0
    for at = 0, tvb:len() - 1, size do
        local words, to = count == 0 and summary or {}, math.min(at + size, tvb:len())
        local item = tree:add(trib, tvb(at, to - at))
        local datagram = {
            pinfo = pinfo, at = at, size = math.min(size, tvb:reported_len() - at),
            from = tostring(pinfo.src), to = tostring(pinfo.dst), from_port = pinfo.src_port,
            to_port = pinfo.dst_port, say = function(text) words[#words + 1] = text end,
        }
        datagram.cut = to - at < datagram.size
        local good = attempt(read_datagram, reader(tvb, at, to, item), datagram)
        if datagram.cut or not good then
            item:add_proto_expert_info(datagram.cut and TRUNCATED or MALFORMED)
            datagram.say(datagram.cut and " [truncated]" or " [malformed]")
        end
        item:append_text(", " .. table.concat(words))
        count = count + 1
    end
    pinfo.cols.protocol = "Tributary"
    pinfo.cols.info = table.concat(summary) .. (count > 1 and (" (first of %d datagrams)"):format(count) or "")
    return tvb:len()
end

-- The least and the most bytes after the header and without a trailer.
local PAYLOADS = {
    HELLO = { 32, 32 }, CHALLENGE = { 32, 32 }, CONNECT = { 32, 9000 }, WELCOME = { 32, 9000 },
    REFUSE = { 8, 9000 }, RESET = { 0, 0 }, BYE = { 0, 0 }, ACK = { 8, 136 }, DATA = { 0, 9000 },
    NOTE = { 0, 0 }, VOID = { 0, 0 },
}

-- Only a handshake's header is zero after its kind, and no path has counted 2^40 packets.
local function recognise(tvb, pinfo, tree)
    if tvb:len() < HEADER or tvb(0, 1):uint() ~= VERSION then
        return false
    end
    local second, blank = tvb(1, 1):uint(), tvb:raw(2, HEADER - 2) == ("\0"):rep(HEADER - 2)
    local kind = NAMES.kind[second % 16]
    local payload = datagram_size(tvb) - HEADER - (has(second, 0x80) and TRAILER or 0)
    if not kind or blank ~= (HANDSHAKES[kind] ~= nil) or tvb(8, 1):uint() ~= 0 or payload < PAYLOADS[kind][1]
        or payload > PAYLOADS[kind][2] and tvb:len() == tvb:reported_len() then
        return false
    end
    return trib.dissector(tvb, pinfo, tree) > 0
end

trib:register_heuristic("udp", recognise)
DissectorTable.get("udp.port"):add(("%d-%d"):format(CONTROL_PORT, CONTROL_PORT + SHARDS), trib)
