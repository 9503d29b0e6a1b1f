// Leads back to the cohort page as it was left, and on through the patients that it showed.
// The tab's name carries them, since pages opened from a folder share no storage.
if (window.name.startsWith('{"choices"')) {
  const { choices, pages } = JSON.parse(window.name);
  document.getElementById("cohort-link").hash = choices;
  const place = pages.indexOf(location.pathname.split("/").pop());
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    const page = pages[place + step];
    if (place < 0 || !/^patient-[\w-]*\.html$/.test(page)) continue;
    Object.assign(document.getElementById(id), { href: page, hidden: false });
  }
}
