// Collects the rhythm of a password for Tocsin's typing_rhythm rule. See docs/typing.md.
//
//   <input type="password" name="password" data-keystrokes="keystrokes">
//   <input type="hidden" name="keystrokes">
//   <script src="keystrokes.js"></script>
//
// The hidden field holds a JSON list of milliseconds, or nothing if the password was not typed straight through.
// Each character but the last gives three: its hold, its press to the next press, and its release to the next press.
// The last has no hold, because Enter often submits the form before that key is up.
(() => {
  "use strict";

  const MOST_CHARACTERS = 86; // Gives 255 timings, and Tocsin takes 256.
  const LONGEST_MS = 60000;
  const TYPED = new Set(["insertText", "insertCompositionText"]);
  const records = new WeakMap();

  function recordOf(field) {
    if (!records.has(field)) {
      // `held` pairs a release with its press. A key's code is there only while the key is down.
      records.set(field, { strokes: [], held: new Map(), press: null, length: 0, spoilt: false });
    }
    return records.get(field);
  }

  function timings({ strokes }) {
    const kept = strokes.slice(0, MOST_CHARACTERS);
    return kept.slice(1).flatMap((next, index) => {
      const { down, up } = kept[index];
      return [up - down, next.down - down, next.down - up];
    });
  }

  function publish(field, record, now) {
    const output = field.form?.elements.namedItem(field.dataset.keystrokes);
    if (!output) return;
    // A key that is still down has been held until now, at least.
    for (const stroke of record.held.values()) stroke.up = now;
    const whole = !record.spoilt && record.strokes.length > 1 && record.length === field.value.length;
    const bounded = (ms) => Math.round(Math.max(-LONGEST_MS, Math.min(ms, LONGEST_MS)) * 10) / 10;
    output.value = whole ? JSON.stringify(timings(record).map(bounded)) : "";
  }

  function keydown(event, record) {
    // Touch keyboards do not say which key it is, and report its press and release at once.
    const known = event.code && event.key !== "Unidentified" && event.keyCode !== 229;
    record.press = { time: event.timeStamp, code: known ? event.code : null, repeat: event.repeat };
  }

  function keyup(event, record) {
    const stroke = record.held.get(event.code);
    if (stroke) stroke.up = event.timeStamp;
    record.held.delete(event.code);
    if (!record.press?.code || record.press.code === event.code) record.press = null;
  }

  function beforeinput(event, record, field) {
    // Typing into an empty field, or over all of it, is a new attempt.
    const all = field.selectionEnd - field.selectionStart === field.value.length;
    if (all && !(event.isComposing && field.value)) {
      Object.assign(record, { strokes: [], length: 0, spoilt: false });
    }
  }

  // Strokes come from what reaches the field, so Shift, Tab, Enter and dead keys are never among them.
  function input(event, record, field) {
    const { press } = record;
    const { length } = field.value;
    const typed = event.isTrusted && TYPED.has(event.inputType) && !press?.repeat && field.selectionStart === length;
    const added = length - record.length;
    Object.assign(record, { press: null, length });
    if (typed && added === 1) {
      const down = press?.time ?? event.timeStamp;
      const stroke = { down, up: down };
      record.strokes.push(stroke);
      if (press?.code) record.held.set(press.code, stroke);
    } else if (!(typed && added === 0 && event.inputType === "insertCompositionText")) {
      record.spoilt = true;
    }
  }

  function focusout(event, record) {
    record.press = null;
  }

  // Listening on the document serves forms that are added later, and runs before the page's own handlers.
  const fieldsIn = (root) => root.querySelectorAll("input[data-keystrokes]");
  let latest = null;
  for (const [type, handle] of Object.entries({ keydown, beforeinput, input, focusout })) {
    const listener = (event) => {
      if (!event.target.matches?.("input[data-keystrokes]")) return;
      latest = event.target;
      handle(event, recordOf(latest), latest);
      publish(latest, recordOf(latest), event.timeStamp);
    };
    document.addEventListener(type, listener, true);
  }
  // After Tab, a key goes up in another element.
  document.addEventListener(
    "keyup",
    (event) => {
      if (!latest) return;
      keyup(event, recordOf(latest));
      publish(latest, recordOf(latest), event.timeStamp);
    },
    true,
  );
  // A script may have changed the password with no event.
  document.addEventListener(
    "submit",
    (event) => {
      for (const field of fieldsIn(event.target)) publish(field, recordOf(field), event.timeStamp);
    },
    true,
  );
})();
