"""The page's style. It is a string because Ansible ships no data files."""

STYLE = """
:root { --fail: #b3261e; --warn: #8a5a00; --unknown: #6b3fa0; --pass: #1b6e3c; --line: #d3d8de; --soft: #59636e; }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0; font: 14px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff; }
header, main { padding: 20px max(24px, calc(50% - 660px)); }
header { color: #fff; background: var(--pass); }
header.not_ready { background: var(--fail); }
header.undecided { background: var(--unknown); }
header p { margin: 0; font-size: 16px; }
h1 { margin: 0; font-size: 36px; }
h2 { margin: 0 0 8px; font-size: 18px; }
h3 { margin: 0; font-size: 17px; }
section { margin-bottom: 28px; overflow-x: auto; }
code { font: 12.5px ui-monospace, monospace; overflow-wrap: anywhere; }
table { border-collapse: collapse; }
section > table { width: 100%; }
section > table td { padding: 6px 14px 6px 0; border-top: 1px solid var(--line); vertical-align: top; }
section > table th { padding: 4px 14px 4px 0; text-align: left; font-weight: 500; color: var(--soft); }
section > table td > code { display: inline-block; min-width: 9em; }
.fail, .not_ready { --ink: var(--fail); --tint: #fde3e1; }
.warn, .differs { --ink: var(--warn); --tint: #fff0c2; }
.unknown, .undecided { --ink: var(--unknown); --tint: #eee4fa; }
.pass, .ready { --ink: var(--pass); --tint: #e6f4ea; }
.skip, .waived { --ink: var(--soft); --tint: #f4f5f7; }
.tag, .legend b { padding: 1px 7px; border-radius: 4px; color: var(--ink); background: var(--tint); white-space: nowrap; }
.tag { font-size: 11.5px; text-transform: uppercase; }
.legend, #count, .about { color: var(--soft); }
form { display: flex; flex-wrap: wrap; gap: 8px 18px; align-items: center; }
input, select { padding: 4px 8px; font: inherit; border: 1px solid #9aa3ad; border-radius: 4px; }
#grid { max-height: 75vh; overflow: auto; }
#grid thead th { position: sticky; top: 0; z-index: 1; background: #fff; vertical-align: bottom; font-weight: 400; }
#grid thead span { display: inline-block; padding-top: 6px; writing-mode: vertical-rl; rotate: 180deg; font-size: 12px; }
#grid tbody th { padding-right: 12px; text-align: left; font-weight: 500; white-space: nowrap; }
#grid td { min-width: 22px; border: 1px solid #fff; text-align: center; color: var(--ink); background: var(--tint); }
#grid td.fail { color: #fff; background: var(--fail); }
#grid a { color: #0a58ca; }
article { margin-bottom: 20px; padding: 16px; border: 1px solid var(--line); border-radius: 8px; break-inside: avoid; }
article p { margin: 4px 0; }
.node { margin-top: 14px; }
.node > .part { color: #fff; background: #37414d; border-color: #37414d; }
.node > .part small { display: inline; margin-left: 10px; color: #d3d8de; }
.node > .below { display: flex; flex-wrap: wrap; gap: 0 10px; align-items: flex-start; }
.link { margin-left: 14px; padding: 2px 6px; border-left: 2px solid #9aa3ad; font-size: 11px; color: var(--soft); }
.link.marked { border-left: 5px solid var(--ink); color: var(--ink); font-weight: 700; }
.switch > .below { margin-left: 6px; padding-left: 8px; border-left: 2px solid #9aa3ad; }
.switch > .below .link { margin-left: 8px; padding-block: 0; }
.part { padding: 2px 8px; border: 1px solid var(--line); border-radius: 5px; font-size: 12.5px; background: #f4f5f7; }
.part small { display: block; max-width: 15em; font-size: 11px; color: var(--soft); }
.node > .part small { max-width: none; }
.gpu > .part { background: #e4eefc; border-color: #9fc0ee; font-weight: 600; }
.part small { font-weight: 400; }
.part.marked { border: 2px solid var(--ink); background: var(--tint); }
@media print { form { display: none; } #grid { max-height: none; } }
"""
