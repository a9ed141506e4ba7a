// Sends the documentation's examples, and spells each as a curl command.

const token = document.getElementById("token");
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function requestOf(form) {
  const query = new URLSearchParams();
  const headers = {};
  let path = form.dataset.path;
  for (const { name, value, dataset } of form.querySelectorAll("input")) {
    if (!value) continue;
    if (dataset.place === "path") path = path.replace(`{${name}}`, encodeURIComponent(value));
    else if (dataset.place === "query") query.append(name, value);
    else headers[name] = value;
  }
  const body = form.querySelector("textarea")?.value;
  if (body) headers["Content-Type"] = "application/json";
  const url = `${location.origin}${path}${query.size ? "?" : ""}${query}`;
  return { url, method: form.dataset.method, headers, body };
}

function showCurl(form) {
  const { url, method, headers, body } = requestOf(form);
  form.parentElement.querySelector(".curl").textContent = [
    `curl -sSN${method === "GET" ? "" : ` -X ${method}`} ${quoted(url)}`,
    '-H "Authorization: Bearer $TOKEN"',
    ...Object.entries(headers).map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    ...(body ? [`-d ${quoted(body)}`] : []),
  ].join(" \\\n  ");
}

// The id in an answer is the one that the next request most likely wants.
function carryOver(answer, data) {
  const location = answer.headers.get("Location");
  if (!location || !data.id) return;
  for (const input of document.getElementsByName(location.includes("/v1/plans/") ? "plan_id" : "run_id")) {
    input.value = data.id;
    showCurl(input.form);
  }
}

async function send(form) {
  const { url, ...request } = requestOf(form);
  const writes = request.method !== "GET" && !url.includes("/v1/plans");
  if (writes && !confirm("This request is real, and may change the cloud. Send it?")) return;
  if (token.value) request.headers.Authorization = `Bearer ${token.value.trim()}`;
  else if (token.dataset.csrf) request.headers["X-CSRF-Token"] = token.dataset.csrf;
  const shown = form.parentElement.querySelector(".answer");
  const [status, text] = shown.querySelectorAll(".status, pre");
  const button = form.querySelector("button");
  [shown.hidden, button.disabled, status.textContent, text.textContent] = [false, true, "Waiting…", ""];
  try {
    const answer = await fetch(url, request);
    status.textContent = `${answer.status} ${answer.statusText}`;
    const reader = answer.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; reader && !(part = await reader.read()).done; ) text.append(part.value);
    if (answer.headers.get("Content-Type")?.includes("json")) {
      const data = JSON.parse(text.textContent);
      text.textContent = JSON.stringify(data, null, 2);
      carryOver(answer, data);
    }
  } catch (error) {
    status.textContent = `No answer: ${error.message}`;
  } finally {
    button.disabled = false;
  }
}

for (const form of document.querySelectorAll("form.try")) {
  form.querySelector("select")?.addEventListener("input", (event) => {
    form.querySelector("textarea").value = event.target.value;
  });
  form.addEventListener("input", () => showCurl(form));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(form);
  });
  showCurl(form);
}

function openTarget() {
  document.getElementById(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");
}
addEventListener("hashchange", openTarget);
openTarget();
