"""Labels: the steering and the pace that each frame should teach.

steering.py       finds each frame's look-ahead point, and the steering toward that point
speed_profile.py  finds the speed or the throttle to teach
unrolling.py      reads cross-sections of the road, and aligns them to measure how the teacher wandered
usual_line.py     finds the teacher's usual line and the lane's edges from those cross-sections
recordings.py     labels whole recordings
"""
