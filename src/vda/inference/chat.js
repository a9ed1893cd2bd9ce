// The dialog lives in this tab's storage, so a reload or a break in the connection loses nothing.
const $ = id => document.getElementById(id);
const STORED = JSON.stringify([START.model, START.image?.key, START.caption]), UNDONE = 20, RETRY_MS = 1000;
const stored = JSON.parse(sessionStorage.getItem(STORED)) ?? {};
// A turn has a question and an answer. One whose answer is null waits for the model.
let state = stored.state ?? { image: START.image?.key ?? "", caption: START.caption, turns: [], saved: [] };
const earlier = stored.earlier ?? [];  // the states that Undo returns to
const images = { ...stored.images, ...(START.image && { [START.image.key]: START.image }) };
let lit = "", isCaptionEdited = false, asking = null, uploading = Promise.resolve();
$("question").value = stored.draft ?? "";

// Strings become text nodes, so nothing in a dialog is read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
const pairs = turns => turns.filter(t => t.answer && t.question).map(t => [t.question, t.answer]);
const tell = (problem = "", notice = "") => { $("problem").textContent = problem; $("notice").textContent = notice; };

function store() {
  const keep = images => sessionStorage.setItem(STORED, JSON.stringify({ state, earlier, images, draft: $("question").value }));
  try { keep(images); } catch { keep({ [state.image]: images[state.image] }); }  // the storage is full
}

function forgetMarks() {
  lit = "";
  delete state.weight;
  for (const turn of state.turns) { delete turn.weight; delete turn.distrusted; }
}

function remember() {
  earlier.push(structuredClone(state));
  earlier.splice(0, earlier.length - UNDONE);
  $("undo").disabled = false;
}

function change(edit) {
  remember();
  edit();
  forgetMarks();
  tell();
  update();
}

// It tries again until the server answers, and throws what the server refuses.
async function post(address, body, type = "application/json") {
  for (let hasFailed = false; ; hasFailed = true) {
    const reply = await fetch(address, { method: "POST", body, headers: { "X-Chat": "1", "Content-Type": type } })
      .then(response => response.json()).catch(() => null);
    if (reply && hasFailed) tell();
    if (reply?.error) throw new Error(reply.error);
    if (reply) return reply;
    tell("The chat's server does not answer. Your dialog is kept, and this page keeps trying.");
    await new Promise(done => setTimeout(done, RETRY_MS));
  }
}
const sent = (turns, more) => JSON.stringify({ image: state.image, caption: state.caption, saved: state.saved, turns: pairs(turns), ...more });

async function answerNext() {
  const turn = state.turns.find(t => t.answer === null);
  if (!turn || turn.problem || asking) return;
  asking = turn;
  await uploading;
  const before = () => state.turns.slice(0, state.turns.indexOf(turn));
  const request = () => sent(before(), { question: turn.question }), body = request();
  const reply = await post("ask", body).catch(error => ({ problem: error.message }));
  asking = null;
  // After a restart the answer is dropped, and after an edit of what it read it is asked for again.
  if (state.turns.includes(turn) && body === request()) {
    if (reply.problem) turn.problem = reply.problem;
    else {
      forgetMarks();
      lit = reply.lit;
      state.weight = reply.weights[0];
      before().filter(t => t.answer && t.question).forEach((t, n) =>
        Object.assign(t, { weight: reply.weights[n + 1], distrusted: reply.distrusted.includes(n) }));
      Object.assign(turn, { answer: reply.answer, note: reply.note });
    }
  }
  update(true);
}

function drawTurn(turn, n) {
  const button = (text, onclick) => make("button", { type: "button", onclick }, text);
  const remove = button("Remove", () => change(() => state.turns.splice(n, 1)));
  if (turn.edited) {
    const field = (name, label) => make("input", { id: `${name}-${n}`, ariaLabel: label, placeholder: label, required: true,
      value: turn.edited[name], oninput: event => { turn.edited[name] = event.target.value; store(); } });
    const onsubmit = event => {
      event.preventDefault();
      const { question, answer } = turn.edited;
      if (!question.trim() || !answer.trim()) return tell("A turn needs a question and an answer. Fill in both.");
      delete turn.edited;
      change(() => Object.assign(turn, { question: question.trim(), answer: answer.trim(), note: "" }));
    };
    const cancel = button("Cancel", () => { delete turn.edited; if (!turn.question) state.turns.splice(n, 1); update(); });
    return make("form", { className: "turn", onsubmit }, field("question", "What was asked"), field("answer", "What was answered"),
      make("footer", {}, make("button", {}, "Keep"), cancel));
  }
  const edit = button("Edit", () => { turn.edited = { question: turn.question, answer: turn.answer }; update(); $(`answer-${n}`).focus(); });
  const again = button("Ask again", () => { delete turn.problem; update(); });
  const marks = [
    turn.weight != null && make("small", { className: "weight" }, `attention ${turn.weight.toFixed(2)}`),
    turn.distrusted && make("small", { className: "warning" }, "The last answer ignored this turn, since the image contradicts it."),
    turn.note && make("small", {}, turn.note),
  ];
  return make("div", { className: turn.distrusted ? "turn distrusted" : "turn", style: `background: rgba(255, 176, 0, ${0.5 * (turn.weight ?? 0)})` },
    make("p", { className: "question" }, turn.question),
    make("p", { className: turn.problem ? "warning" : turn.answer === null ? "note" : "answer" }, turn.problem ?? turn.answer ?? "Waiting for the answer…"),
    make("footer", {}, ...[turn.problem && again, turn.answer !== null && edit, remove, ...marks].filter(Boolean)));
}

function update(isAtTheEnd = false) {
  const { id, selectionStart } = document.activeElement, image = images[state.image];
  const hint = make("p", { className: "note" }, "Ask a question. Then edit an answer, or add a false turn, to see whether the model is misled.");
  $("dialog").replaceChildren(...(state.turns.length ? state.turns.map(drawTurn) : [hint]));
  if (/^(question|answer)-/.test(id)) { $(id)?.focus(); $(id)?.setSelectionRange(selectionStart, selectionStart); }
  else if (isAtTheEnd) $("dialog").scrollTop = $("dialog").scrollHeight;
  for (const [name, address] of [["shown", image?.preview], ["lit", lit]]) {
    $(name).hidden = !address;
    if (address) $(name).firstChild.src = address;
  }
  if ($("caption").value !== state.caption) $("caption").value = state.caption;
  $("caption").placeholder = image?.caption ? `The model's own: ${image.caption}` : "Optional";
  $("caption-weight").textContent = state.weight != null ? `(attention ${state.weight.toFixed(2)})` : "";
  $("undo").disabled = !earlier.length;
  $("save").disabled = !pairs(state.turns).length;
  store();
  answerNext();
}

async function upload(file) {
  if (file.size > UPLOAD_LIMIT * 1e6) return tell(`${file.name} is larger than ${UPLOAD_LIMIT} MB. Choose a smaller file.`);
  const before = [...state.turns];
  tell("", "Reading the image…");
  try {
    const content = await file.arrayBuffer().catch(() => { throw new Error(`${file.name} cannot be opened. Choose an image file.`); });
    const image = await post(`image?name=${encodeURIComponent(file.name)}`, content, "application/octet-stream");
    images[image.key] = image;
    state.turns.forEach(turn => delete turn.problem);
    // Another image starts a new dialog, with the questions that were typed while it loaded.
    const fresh = state.image && state.image !== image.key && { caption: "", saved: [], turns: state.turns.filter(t => !before.includes(t)) };
    change(() => Object.assign(state, { image: image.key }, fresh));
    if (fresh && before.length) tell("", "A new image starts a new dialog. Undo brings back the last one.");
  } catch (error) { tell(error.message); }
}
const choose = file => { if (file) uploading = uploading.then(() => upload(file)); };

$("file").onchange = event => { choose(event.target.files[0]); event.target.value = ""; };
document.ondragover = event => event.preventDefault();
document.ondrop = event => { if (event.dataTransfer.files.length) { event.preventDefault(); choose(event.dataTransfer.files[0]); } };
$("caption").onfocus = () => { isCaptionEdited = false; };
$("caption").oninput = event => {
  if (!isCaptionEdited) remember();
  [isCaptionEdited, state.caption] = [true, event.target.value];
  store();
};
$("question").oninput = store;
$("question").onkeydown = event => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) { event.preventDefault(); $("ask").requestSubmit(); }
};
$("ask").onsubmit = event => {
  event.preventDefault();
  const question = $("question").value.trim();
  if (!question) return;
  $("question").value = "";
  remember();
  state.turns.forEach(turn => delete turn.problem);
  state.turns.push({ question, answer: null });
  tell();
  update(true);
};
$("new").onclick = () => change(() => Object.assign(state, { turns: [], saved: [] }));
$("add").onclick = () => {
  remember();
  state.turns.push({ question: "", answer: "", edited: { question: "", answer: "" } });
  update(true);
  $(`question-${state.turns.length - 1}`).focus();
};
$("undo").onclick = () => {
  state = earlier.pop();
  state.turns = state.turns.filter(turn => turn.question || turn.edited);
  forgetMarks();
  tell();
  update();
};
$("save").onclick = async () => {
  const saving = state, turns = pairs(state.turns);
  try {
    const { path } = await post("save", sent(state.turns));
    saving.saved = turns;
    store();
    tell("", `Saved in ${path}.`);
  } catch (error) { tell(error.message); }
};
update(true);
