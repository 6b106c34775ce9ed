// The layout of a PDF report. `report` is a `ReportDocument` of export/reports/elements.py.
// Its strings are only ever displayed: never pass one to `eval`, `include`, `read` or `image`'s path.
#let report = json(bytes(sys.inputs.report))
#let small-size = 9pt
#let text-width = 170mm
// A table with more rows than this may continue on the next page.
#let max-unbroken-rows = 12

#set document(title: report.title, author: report.author)
#set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 22mm), numbering: "1 / 1")
#set text(font: ("Libertinus Serif", "New Computer Modern Math", "DejaVu Sans Mono"), size: 11pt, lang: "en")
#set par(justify: true, leading: 0.6em, spacing: 0.95em)
#set list(indent: 0.8em)
#set enum(indent: 0.8em)
#show heading: set text(size: 11pt)
#show heading.where(level: 1): set text(size: 14pt)
#show heading.where(level: 2): set text(size: 12pt)
#show heading: set block(above: 1.3em, below: 0.7em)
#show figure: set block(above: 1.3em, below: 1.3em)
#show figure.where(kind: table): set figure.caption(position: top)
#show figure.caption: caption => block(width: 100%, sticky: caption.position == top, {
  set text(size: 10pt)
  set align(left)
  strong[#caption.supplement #context caption.counter.display(caption.numbering).]
  [ ]
  caption.body
})
#show outline: set text(size: 10pt)

// Return `string` as content, in which a long word may break after any character.
#let render-text(string) = string.replace(regex("\S{32,}"), word => word.text.clusters().join("\u{200b}"))

#let render-span(span) = {
  if span.equation == none {
    let body = render-text(span.text)
    if span.is_italic { body = emph(body) }
    if span.is_bold { strong(body) } else { body }
  } else {
    let outline = span.equation
    context {
      let width = calc.min(outline.width_em * text.size, text-width)
      let body = image(bytes(outline.svg), format: "svg", width: width, alt: span.text)
      if span.is_display {
        block(width: 100%, align(center, body))
      } else {
        box(inset: (bottom: -outline.depth_em * 1em), body)
      }
    }
  }
}

#let render-spans(spans) = for span in spans { render-span(span) }

#let render-grid(grid) = {
  set text(size: small-size + 0.5pt)
  set par(justify: false, leading: 0.45em)
  let group-cells = grid.column_groups.map(((name, column-count)) => table.cell(
    colspan: column-count,
    align: center,
    stroke: if name != "" { (bottom: 0.3pt) },
    strong(render-text(name)),
  ))
  let body-cells = grid.rows.enumerate().map(((index, cells)) => cells.map(cell => {
    if index in grid.bold_row_indices { strong(render-text(cell)) } else { render-text(cell) }
  }))
  table(
    columns: grid.header.len(),
    align: grid.alignments.map(name => if name == "left" { left } else { right }),
    stroke: none,
    inset: (x: 5pt, y: 3pt),
    table.header(
      table.hline(stroke: 0.8pt),
      ..group-cells,
      ..grid.header.map(name => strong(render-text(name))),
      table.hline(stroke: 0.4pt),
    ),
    ..body-cells.flatten(),
    table.hline(stroke: 0.8pt),
  )
}

#let render-caption(element) = [#strong(render-text(element.title) + ".") #render-spans(element.caption)]

#let render-element(element) = {
  if element.kind == "heading" {
    heading(level: element.level, [#render-spans(element.spans)])
  } else if element.kind == "paragraph" {
    parbreak()
    render-spans(element.spans)
    parbreak()
  } else if element.kind == "list" {
    let items = element.items.map(item => [#for child in item { render-element(child) }])
    if element.first_number == none { list(..items) } else { enum(start: element.first_number, ..items) }
  } else if element.kind == "definitions" {
    set text(size: small-size + 0.5pt)
    set par(justify: false, leading: 0.5em)
    grid(
      columns: (30mm, 1fr),
      column-gutter: 3mm,
      row-gutter: 0.75em,
      ..element.entries.map(((name, body)) => (emph(render-text(name)), render-text(body))).flatten(),
    )
  } else if element.kind == "figure" {
    let body = image(bytes(element.svg), format: "svg", width: element.width_mm * 1mm, alt: element.title)
    figure(body, kind: image, caption: render-caption(element))
  } else if element.kind == "table" {
    let row-count = element.grids.map(grid => grid.rows.len()).sum()
    show figure: set block(breakable: row-count > max-unbroken-rows)
    figure(element.grids.map(render-grid).join(), kind: table, caption: render-caption(element))
  } else {
    panic("Unknown element kind: " + element.kind)
  }
}

#align(center, {
  set par(justify: false)
  block(below: 1.1em, text(size: 20pt, weight: "bold", render-text(report.title)))
  if report.author != "" { block(below: 0.7em, text(size: 12pt, render-text(report.author))) }
  block(below: 1.8em, report.date)
})

#if report.has_contents { outline(title: "Contents", depth: 1) }

#for element in report.elements { render-element(element) }
