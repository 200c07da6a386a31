"""What a trained model consists of, and how it is stored. `alvinn.driving` puts a model to work.

`roi` cuts the region of interest (ROI) out of an image, and `retina` turns that into the network's inputs. Both use
`filters`. `hills` encodes steering and pace as outputs, and `confidence` estimates whether the network knows the road.
`model` joins these parts with the training `history`. `file` saves and loads a model, and `migration` reads old files.
"""
