// The timeline viewer. An event is [label, first frame, last frame, state], with inclusive bounds.
// A prediction's score follows as text, if it has one that counts.
// Users' text reaches the page as text nodes alone.
(() => {
  "use strict";
  const $ = (id) => document.getElementById(id);
  const { labels, states, header, teams } = JSON.parse($("viewer-data").textContent);
  const HINT = "Point at a mark to read it, and click to go to it. Drag along a lane to zoom.";
  const PAGE = 200;
  let video, whole, from, to, chosen, listed;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }
  const team = () => teams[$("team").selectedIndex];
  const boxes = () => [...$("states").querySelectorAll("input")];
  const wanted = () => boxes().map((box) => box.checked);
  const link = (text, onclick) => element("button", { onclick }, text);
  const redraw = () => show(from, to);
  const describe = ([label, first, last, state, score]) =>
    `${labels[label]}, frames ${first} to ${last}: ${states[state][0]}` + (score ? `, score ${score}` : "");

  function fill(table, names, rows, textColumns) {
    const row = (tag, cells) => element("tr", {}, ...cells.map((cell, n) =>
      element(tag, { className: textColumns.includes(n) ? "text" : "" }, cell)));
    table.replaceChildren(
      element("thead", {}, row("th", names)),
      element("tbody", {}, ...rows.map((cells) => row("td", cells))),
    );
  }

  function open(number) {
    const { name, videos } = team();
    [video, chosen] = [videos[number], null];
    const rows = videos.map((each, n) =>
      [link(each.name, () => open(n)), ...each.cells, each.offAxis ? "check the frame numbers" : ""]);
    fill($("videos"), [...header, ""], rows, [0, header.length]);
    $("videos").tBodies[0].rows[number].setAttribute("aria-current", "true");
    $("index").textContent = `The results of ${name} in ${videos.length} videos. Choose one to see it below.`;
    $("index").hidden = videos.length < 2;
    $("video").textContent = `Video ${video.name}` + (teams.length > 1 ? `, predicted by ${name}` : "");
    video.events.sort((a, b) => a[1] - b[1] || a[0] - b[0] || a[3] - b[3]);
    whole = [video.events[0]?.[1] ?? 0, video.events.reduce((last, each) => Math.max(last, each[2]), 0)];
    show(...whole);
  }

  // Show a range of frames, moved to lie within the video.
  function show(first, last) {
    const length = Math.min(Math.max(0, Math.round(last - first)), whole[1] - whole[0]);
    from = Math.max(whole[0], Math.min(Math.round(first), whole[1] - length));
    to = from + length;
    [$("from").value, $("to").value, listed] = [from, to, PAGE];
    const events = inView();
    const present = [...new Set(video.events.map((each) => each[0]))].sort((a, b) => a - b);
    const ticks = new Set([0, 0.5, 1].map((share) => Math.round(from + share * length)));
    $("lanes").replaceChildren(
      ...present.flatMap((label) =>
        [element("span", {}, labels[label]), lane(events.filter((each) => each[0] === label))]),
      element("span", {}, "frame"),
      element("div", { className: "axis" }, ...[...ticks].map((tick) => element("span", {}, tick))),
    );
    $("readout").textContent = chosen ? describe(chosen) : HINT;
    list();
    remember();
  }

  // A link to a section starts a new entry in the history, which must hold the place too.
  function remember() {
    const place = { team: $("team").selectedIndex, video: video.name, from, to, wanted: wanted() };
    history.replaceState(place, "");
  }

  // The browser restores no control, so after Back both they and the picture follow the history.
  function restore(place) {
    const number = teams[place?.team]?.videos.findIndex((each) => each.name === place.video);
    if (!(number >= 0)) return open(0);
    $("team").selectedIndex = place.team;
    boxes().forEach((box, state) => (box.checked = place.wanted[state]));
    open(number);
    show(place.from, place.to);
  }

  function inView() {
    const shown = wanted();
    return video.events.filter(([, first, last, state]) => shown[state] && last >= from && first <= to);
  }

  function goTo(event) {
    const margin = Math.max(20, event[2] - event[1]);
    chosen = event;
    show(event[1] - margin, event[2] + margin);
    $("lanes").querySelector(".chosen").scrollIntoView({ block: "nearest" });
  }

  function lane(events) {
    const made = element("div", { className: "lane" }), band = element("b");
    const length = to + 1 - from, percent = (frames) => `${(100 * frames) / length}%`;
    for (const event of events) {
      const first = Math.max(event[1], from), last = Math.min(event[2], to);
      const mark = element("i", { title: describe(event), className: event === chosen ? "chosen" : "" });
      mark.style.cssText = `left: min(${percent(first - from)}, 100% - 2px);
        width: calc(${percent(last + 1 - first)} - 1px); top: ${event[3] < 2 ? 2 : 14}px;
        background: ${states[event[3]][1]}; z-index: ${event[3] % 2}`;
      made.append(mark);
    }
    made.append(band);
    const frameAt = (x) => from + (length * (x - made.getBoundingClientRect().left)) / made.clientWidth;
    // Marks may overlap, so this gives every event near the pointer, the nearest first. An error
    // is drawn on top and at least two pixels wide, so on that mark or its edge it comes first.
    function near({ clientX, clientY }) {
      const upper = clientY - made.getBoundingClientRect().top < 13, frame = frameAt(clientX);
      const pixel = length / made.clientWidth;
      const distance = ([, first, last]) =>
        Math.max(0, first - frame, frame - Math.max(last + 1, first + 2 * pixel));
      const isOnError = (event) => event[3] % 2 === 1 && distance(event) <= pixel;
      return events
        .filter((each) => each[3] < 2 === upper && distance(each) <= 3 * pixel)
        .sort((a, b) => isOnError(b) - isOnError(a) || distance(a) - distance(b));
    }
    let pressed = null;
    const dragged = (pointer) => [frameAt(pressed), frameAt(pointer.clientX)].sort((a, b) => a - b);
    made.onpointerdown = (pointer) => {
      pressed = pointer.clientX;
      made.setPointerCapture(pointer.pointerId);
    };
    made.onpointercancel = redraw;
    made.onpointermove = (pointer) => {
      if (pressed !== null) {
        const [first, last] = dragged(pointer);
        band.style.cssText = `left: ${percent(first - from)}; width: ${percent(last - first)}`;
      } else {
        const found = near(pointer), lines = found.slice(0, 2).map(describe);
        if (found.length > 2) lines.push(`and ${found.length - 2} more here: zoom in`);
        $("readout").textContent = lines.join("\n") || (chosen ? describe(chosen) : HINT);
      }
    };
    made.onpointerup = (pointer) => {
      if (pressed === null) return;
      const [event] = near(pointer);
      if (Math.abs(pointer.clientX - pressed) > 5) show(...dragged(pointer));
      else if (event) goTo(event);
      else redraw();
    };
    return made;
  }

  function list() {
    const events = inView(), names = ["label", "first frame", "last frame", "outcome"];
    if (video.events.some((each) => each[4])) names.push("score");
    const rows = events.slice(0, listed).map((each) =>
      [link(labels[each[0]], () => goTo(each)), each[1], each[2], states[each[3]][0], each[4] ?? ""]
        .slice(0, names.length));
    fill($("events"), names, rows, [0, 3]);
    $("count").textContent = `Events in frames ${from} to ${to}: ${events.length}.`
      + (events.length > listed ? ` The first ${listed} are listed.` : "");
    $("more").hidden = events.length <= listed;
  }

  const move = (start, end) => () => show(from + start * (to + 1 - from), to + end * (to + 1 - from));
  $("zoom-in").onclick = move(0.25, -0.25);
  $("zoom-out").onclick = move(-0.5, 0.5);
  $("earlier").onclick = move(-0.5, -0.5);
  $("later").onclick = move(0.5, 0.5);
  $("whole").onclick = () => show(...whole);
  $("from").onchange = $("to").onchange = () => show(+$("from").value, +$("to").value);
  $("more").onclick = () => { listed += 5 * PAGE; list(); };
  $("team").onchange = () => open(team().videos.findIndex((each) => each.name === video.name));
  $("team").append(...teams.map((each) => element("option", {}, each.name)));
  $("team").parentElement.hidden = teams.length < 2;
  $("states").append(...states.map(([name, colour]) => element("label", {},
    element("input", { type: "checkbox", checked: true, autocomplete: "off", onchange: redraw }),
    element("i", { className: "swatch", style: `background: ${colour}` }), name)));
  addEventListener("popstate", remember);
  restore(history.state);
})();
