// Every piece of text arrives as a JSON string, which Typst sets as it is.
#let report = json(bytes(sys.inputs.outline))
#let room = 16.5cm // the width of the text
#let grey = luma(80)

#set document(title: report.title)
#set page(
  paper: "a4",
  margin: (x: 2.25cm, top: 2.1cm, bottom: 2.3cm),
  footer: context align(center, text(9pt, fill: grey, counter(page).display("1 / 1", both: true))),
)
#set text(font: ("Libertinus Serif", "DejaVu Sans", "Noto Sans CJK JP"), size: 10.5pt, ligatures: false, hyphenate: false)
#set par(leading: 0.6em, spacing: 0.95em)
#set list(spacing: 0.8em)
#show heading.where(level: 1): set text(13pt)
#show heading.where(level: 1): set block(above: 1.6em, below: 0.8em)
#show heading.where(level: 2): set text(11pt)
#show heading.where(level: 2): set block(above: 1.4em, below: 0.8em)
#show raw: set text(8pt)

// A word longer than its column, such as a checksum or a long name, may break anywhere.
#show regex("\\S{45,}"): word => word.text.clusters().map(box).join()

#show regex("[<>=] [0-9]"): bound => bound.text.replace(" ", "\u{a0}")
#show "~": set text(font: "DejaVu Sans Mono") // Libertinus's passes for a minus sign

#let caption(item) = text(9.5pt)[#strong(item.label) #item.caption]

#let ruled(item, size, columns) = {
  set text(size, number-width: "tabular")
  let span((title, width)) = table.cell(colspan: width, align: center, inset: (bottom: 0.1em), if title != "" {
    block(width: 100%, inset: (bottom: 0.36em), stroke: (bottom: 0.3pt), strong(title))
  })
  table(
    columns: columns,
    stroke: none,
    inset: (x: 0.45em, y: 0.36em),
    align: (x, y) => (if item.numeric.at(x) { right } else { left })
      + (if y <= int(item.spans != ()) { bottom } else { top }),
    table.header(
      table.hline(stroke: 0.8pt), ..item.spans.map(span), ..item.header.map(strong), table.hline(stroke: 0.4pt),
    ),
    ..item.rows.flatten(),
    table.hline(stroke: 0.8pt),
  )
}

// Numbers never wrap. Headings wrap if they must, and then the type shrinks until the table fits.
#let show-table(item) = context {
  let width(cell) = measure(text(9.5pt, number-width: "tabular", cell)).width + 0.9 * 9.5pt + 1pt
  let needs = range(item.header.len()).map(x => {
    let longest = item.rows.map(row => row.at(x)).dedup().sorted(key: cell => -cell.len())
    let cells = longest.slice(0, calc.min(6, longest.len())).map(width)
    let words = item.header.at(x).split(" ").map(word => width(strong(word)))
    calc.min(calc.max(..cells, ..words), if item.numeric.at(x) { room } else { 0.42 * room })
  })
  let wishes = needs.zip(item.header).map(((need, cell)) => calc.max(need, width(strong(cell))))
  let widths = if wishes.sum() <= room { wishes } else { needs }
  let size = 9.5pt * calc.min(1, room / widths.sum())
  let wraps = needs.map(need => int(need == 0.42 * room))
  let shares = if wraps.sum() > 0 { wraps } else { wraps.map(_ => 1) } // of the room that is left over
  let spare = calc.max(room - widths.sum(), 0pt) / shares.sum()
  block(breakable: item.rows.len() > 16, above: 1.5em, below: 1.5em, {
    block(sticky: true, below: 0.6em, caption(item))
    ruled(item, size, widths.zip(shares).map(((each, share)) => (each + share * spare) / 1pt * 1fr))
    if item.note != "" { block(above: 0.6em, text(8.5pt, fill: grey, item.note)) }
  })
}

// A figure shrinks a little if two then share a page, and as far as it must to fit on one.
#let show-picture(item) = context {
  let picture = image.with(bytes(item.svg), format: "svg", alt: item.caption)
  let tall = measure(picture(width: room)).height
  let limit = if tall * 0.78 <= 9.6cm { 9.6cm } else { 21cm }
  block(width: 100%, align(center, picture(width: room * calc.min(1, limit / tall))))
}

#let show-item(item) = {
  if item.kind == "paragraph" {
    par(text(if item.lead { 11.5pt } else { 10.5pt }, item.text))
  } else if item.kind == "subheading" {
    heading(level: 2, item.text)
  } else if item.kind == "items" {
    list(..item.items.map(((term, said)) => if term == "" { said } else [#strong(term + ".") #said]))
  } else if item.kind == "notes" {
    block(
      width: 100%, inset: 0.8em, fill: rgb("#fdf5ea"), stroke: (left: 2.5pt + rgb("#b25c00")),
      item.notes.map(note => par[*Note.* #note]).join(),
    )
  } else if item.kind == "facts" {
    block(breakable: item.facts.len() > 14, grid(
      columns: (3.3cm, 1fr), column-gutter: 0.8em, row-gutter: 0.7em,
      ..item.facts.map(((name, said)) => (strong(name), said)).flatten(),
    ))
  } else if item.kind == "code" {
    let code = raw(item.lines.join("\n"), block: true)
    block(breakable: item.lines.len() > 20, width: 100%, inset: 0.8em, fill: luma(244), code)
  } else if item.kind == "table" {
    show-table(item)
  } else if item.kind == "figure" {
    block(breakable: false, above: 1.4em, below: 1.4em, {
      block(below: 0.5em, show-picture(item))
      caption(item)
    })
  }
}

#block(below: 0.9em, text(18pt, weight: "bold", report.title))
#text(9.5pt, fill: grey, report.subtitle)

#for section in report.sections {
  heading(level: 1, section.heading)
  section.blocks.map(show-item).join()
}
