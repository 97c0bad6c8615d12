"""Wordfold inside a plain Gradio app. Run it with: python docs/own_app.py [MODEL]"""

import sys

import gradio as gr

import wordfold

model = wordfold.Wordfold(*sys.argv[1:2])


def compare(prompt: str, compression: float) -> tuple[str, str, str]:
    """Returns both answers, and a page that shows how they came about."""
    try:
        result = model.compare(prompt, fold="cache", compression=compression, max_new_tokens=48)
    except wordfold.WordfoldError as error:
        raise gr.Error(str(error)) from None
    return result["standard"]["text"], result["grouped"]["text"], result._repr_html_()


app = gr.Interface(
    compare,
    inputs=[gr.Textbox(label="Prompt", lines=4), gr.Slider(1, 16, 4, label="Times smaller")],
    outputs=[gr.Textbox(label="From tokens"), gr.Textbox(label="From groups"), gr.HTML()],
    flagging_mode="never",
    api_name="compare",
)

if __name__ == "__main__":
    app.launch()
