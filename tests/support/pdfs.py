"""Small PDF files for the readers' tests, written by hand so that no second PDF library is needed."""


def pdf(*pages, title="", author=""):
    """A page is a list of lines. A line is a text in 10 points, or a text with its size."""
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>"
        % (b" ".join(b"%d 0 R" % (5 + 2 * n) for n in range(len(pages))), len(pages)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        b"<< /Title %s /Author %s >>" % (_string(title), _string(author)),
    ]
    for lines in pages:
        content = b""
        for number, line in enumerate(lines):
            text, size = (line, 10) if isinstance(line, str) else line
            content += b"BT /F1 %d Tf 40 %d Td %s Tj ET\n" % (size, 790 - 26 * number, _string(text))
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >> "
            b"/Contents %d 0 R >>" % (len(objects) + 2)
        )
        objects.append(b"<< /Length %d >>\nstream\n%sendstream" % (len(content), content))
    data = b"%PDF-1.4\n"
    table = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R /Info 4 0 R >>\n" % (len(objects) + 1)
    return data + table + trailer + b"startxref\n%d\n%%%%EOF\n" % len(data)


def _string(text):
    return b"<%s>" % text.encode("cp1252").hex().encode()
