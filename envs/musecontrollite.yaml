# MuseControlLite cannot share Piano2Pop's environment: it needs a fork of diffusers 0.31, torch 2.5.1 and NumPy 1.26.
#   conda env create --file envs/musecontrollite.yaml
#   conda run --name musecontrollite pip install -r YOUR_COPY/requirements.txt
name: musecontrollite
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - git
  - c-compiler
  - ffmpeg<7
