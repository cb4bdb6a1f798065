const statusLine = document.getElementById("status");
const content = document.getElementById("content");

async function update() {
  try {
    const answer = await fetch(`update?have=${content.dataset.version}`, {signal: AbortSignal.timeout(30000)});
    const news = await answer.json();
    statusLine.innerHTML = news.status;
    if (news.content !== null) {
      content.innerHTML = news.content;
      content.dataset.version = news.version;
    }
  } catch {
    // An old "running" must not stay on the screen.
    statusLine.innerHTML = '<span class="pill interrupted">not connected</span> ksmsm watch does not answer';
  }
}

async function keepUpdating() {
  if (!document.hidden) await update();
  setTimeout(keepUpdating, 1000);
}

setTimeout(keepUpdating, 1000);
