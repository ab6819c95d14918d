"""What a client sends to be classified: a text with its metadata, or a PDF."""

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from hmltc.core.errors import InputError
from hmltc.data.paper_fields import OPTIONAL_FIELDS
from hmltc.data.papers import Papers
from hmltc.data.readers.pdf import paper_from_pdf
from hmltc.web.messages import PDF, check_media_type


class Document(BaseModel):
    """As Annif's API has it."""

    text: str
    document_id: str | None = None
    metadata: dict[str, str] = {}

    def as_paper(self) -> dict[str, object]:
        """As for `hmltc suggest`, the first of several lines is the title, unless the metadata has one."""
        title = self.metadata.get("title", "")
        abstract = self.text.strip()
        if not title and "\n" in abstract:
            title, _, abstract = abstract.partition("\n")
        keywords = self.metadata.get("keywords", "").split(";")
        others = {name: self.metadata[name] for name in OPTIONAL_FIELDS if self.metadata.get(name)}
        return {"title": title, "abstract": abstract, "keywords": keywords, **others}


async def read_pdf(request: Request) -> Document:
    check_media_type(request, PDF)
    try:
        return await run_in_threadpool(_from_pdf, await request.body())
    except InputError as error:
        raise HTTPException(400, str(error)) from None


def _from_pdf(data: bytes) -> Document:
    (paper,) = Papers.from_dicts([paper_from_pdf(data)])
    values = {name: paper[name] for name in ("title", "keywords", *OPTIONAL_FIELDS) if paper[name]}
    metadata = {
        name: "; ".join(value) if isinstance(value, list) else str(value) for name, value in values.items()
    }
    return Document(text=paper["abstract"], metadata=metadata)
